# GET /N: a page that lists N products.
sub {
    my $count = substr(shift->{PATH_INFO}, 1);
    my @products = sort { $a->[1] <=> $b->[1] } map { [$_, $_ * 7919 % 997] } 1 .. $count;
    [200, ["Content-Type" => "text/html"], [join "", map { "<li>$_->[0]: " . $_->[1] / 100 } @products]];
};
