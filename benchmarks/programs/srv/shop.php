<?php
// GET /shop.php?count=N: a sorted list of N products, as JSON.
$products = array_map(fn($id) => ["id" => $id, "cents" => $id * 7919 % 997], range(1, (int) $_GET["count"]));
usort($products, fn($a, $b) => $a["cents"] <=> $b["cents"]);
echo json_encode($products);
