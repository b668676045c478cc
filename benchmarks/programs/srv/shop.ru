# GET /N: a page that lists N products.
require "erb"

PAGE = ERB.new("<% products.each do |id, cents| %><li><%= id %>: <%= cents / 100.0 %><% end %>")

run(lambda do |request|
  products = Array.new(request["PATH_INFO"][1..].to_i) { |id| [id, id * 7919 % 997] }.sort_by(&:last)
  [200, { "content-type" => "text/html" }, [PAGE.result(binding)]]
end)
