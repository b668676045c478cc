"""The programs. Their settings are in srv/, which is /srv on their disk."""

from typing import NamedTuple

from benchmarks.programs import clients


class Sizes(NamedTuple):
    small: str
    medium: str
    large: str

    @classmethod
    def of(cls, template: str, *sizes: int | str) -> "Sizes":
        return cls(*map(template.format, sizes))


class Program(NamedTuple):
    name: str
    packages: str  # of Debian 12
    port: int
    command: str
    requests: Sizes
    connect: clients.Connect = clients.web
    set_up: tuple[str, ...] = ()
    # What it logs once it serves, if that is later than it listens.
    ready_line: str | None = None
    # Enough for a just-in-time compiler to settle.
    warm_up_requests: int = 100


_PAGES = Sizes.of("/{}.html", "small", "medium", "large")

PROGRAMS = [
    Program(
        "tomcat",
        "tomcat10,openjdk-17-jre-headless",
        19205,
        "/usr/lib/jvm/java-17-openjdk-amd64/bin/java -Xmx256m -XX:+UseG1GC"
        " -Dtomcat.util.scan.StandardJarScanFilter.jarsToSkip='*.jar'"
        " -Dcatalina.base=/srv/tomcat -Dcatalina.home=/usr/share/tomcat10"
        " -cp /usr/share/tomcat10/bin/bootstrap.jar:/usr/share/tomcat10/bin/tomcat-juli.jar"
        " org.apache.catalina.startup.Bootstrap start",
        _PAGES,
        warm_up_requests=3000,
    ),
    Program(
        "prometheus",
        "prometheus",
        19204,
        "prometheus --config.file=/dev/null --storage.tsdb.path=/tmp/prometheus --web.listen-address=:19204",
        Sizes.of("/api/v1/query_range?query=sum(sin(vector(time())))&start=0&end={}&step=1", 20, 150, 800),
        ready_line="Server is ready",
    ),
    Program(
        "gunicorn",
        "gunicorn,python3-flask",
        19206,
        "gunicorn --chdir /srv --bind :19206 --workers 2 --threads 4 --keep-alive 3600 --timeout 0 shop:app",
        Sizes.of("/{}", 20, 200, 1000),
    ),
    Program("haproxy", "haproxy", 19207, "haproxy -f /srv/haproxy.cfg", _PAGES),
    Program(
        "redis",
        "redis-server",
        19208,
        "redis-server --port 19208 --protected-mode no --save '' --busy-reply-threshold 600000",
        Sizes.of("return redis.call('sort', 'list{}', 'store', 'sorted')", 200, 2000, 10000),
        clients.redis,
        set_up=Sizes.of(
            "for i = 1, {0} do redis.call('rpush', 'list{0}', i * 7919 % 10007) end", 200, 2000, 10000
        ),
    ),
    Program("nginx", "nginx-light", 19201, "nginx -c /srv/nginx.conf", _PAGES),
    Program(
        "postgres",
        "postgresql",
        19202,
        "setpriv --reuid 65534 --regid 65534 --clear-groups"
        " /usr/lib/postgresql/15/bin/postgres -D /srv/postgres -k /tmp -h 0.0.0.0 -p 19202 -c jit=off",
        Sizes.of("select id % 10, count(*) from stock where id < {} group by 1", 20, 1500, 15000),
        clients.postgres,
        set_up=(
            "create table stock as select id from generate_series(1, 40000) id",
            "create index on stock (id)",
            "vacuum analyze",
        ),
        ready_line="ready to accept connections",
    ),
    Program(
        "node", "nodejs", 19203, "node /srv/catalog.js", Sizes.of("/{}", 30, 200, 1000), warm_up_requests=600
    ),
    Program("caddy", "caddy", 19209, "caddy run --config /srv/Caddyfile", _PAGES),
    Program(
        "mariadb",
        "mariadb-server",
        19210,
        "mariadbd --no-defaults --user mysql --datadir /var/lib/mysql --socket /tmp/mariadb --port 19210"
        " --skip-grant-tables --skip-name-resolve",
        Sizes.of("select id % 10, count(*) from shop.stock where id < {} group by 1", 20, 800, 6000),
        clients.mariadb,
        set_up=(
            "create database shop",
            "create table shop.stock (id int primary key) select seq id from shop.seq_1_to_40000",
        ),
        ready_line="ready for connections",
    ),
    Program(
        "apache",
        "apache2-bin,libapache2-mod-php",
        19211,
        "apache2 -f /srv/apache.conf -DFOREGROUND",
        Sizes.of("/shop.php?count={}", 50, 400, 2000),
    ),
    Program(
        "puma",
        "puma,ruby-rack",
        19212,
        "puma --config /srv/puma.rb",
        Sizes.of("/{}", 20, 300, 1500),
        ready_line="booted",
    ),
    Program("h2o", "h2o", 19214, "h2o -c /srv/h2o.conf", _PAGES),
    Program(
        "starman",
        "starman",
        19216,
        "starman --port 19216 --workers 3 --disable-keepalive --max-requests 1000000"
        " --preload-app /srv/shop.psgi",
        Sizes.of("/{}", 30, 400, 2000),
    ),
]

# Chosen before any of them had run. Once a trace of one is used to change the model, it belongs above.
HELD_OUT = [
    Program(
        "lighttpd",
        "lighttpd,lighttpd-mod-deflate",
        19213,
        "/usr/sbin/lighttpd -D -f /srv/lighttpd.conf",
        _PAGES,
    ),
    Program(
        "uwsgi",
        "uwsgi-core,uwsgi-plugin-python3,python3-flask",
        19215,
        "uwsgi-core --plugin python3 --http-socket :19215 --chdir /srv --module shop:app"
        " --master --processes 2 --disable-logging --die-on-term --add-header Connection:close",
        Sizes.of("/{}", 20, 200, 1000),
    ),
    Program(
        "unicorn",
        "unicorn",
        19217,
        "unicorn -E none -c /srv/unicorn.rb /srv/shop.ru",
        Sizes.of("/{}", 20, 300, 1500),
    ),
    Program(
        "victoria-metrics",
        "victoria-metrics",
        19218,
        "victoria-metrics -storageDataPath=/tmp/victoria -httpListenAddr=:19218 -search.disableCache",
        Sizes.of("/api/v1/query_range?query=sum(sin(vector(time())))&start=1&end={}&step=1", 50, 1000, 6000),
    ),
    Program(
        "waitress",
        "python3-waitress,python3-flask",
        19219,
        "env PYTHONPATH=/srv python3 -m waitress --port=19219 --threads=4 --channel-timeout=3600 shop:app",
        Sizes.of("/{}", 20, 200, 1000),
    ),
    Program(
        "thin",
        "thin",
        19220,
        "thin start --environment production --rackup /srv/shop.ru --port 19220 --timeout 0",
        Sizes.of("/{}", 20, 300, 1500),
    ),
]
