bind "tcp://0.0.0.0:19212"
environment "production"
rackup "/srv/shop.ru"
workers 2
threads 4, 4
persistent_timeout 3600
