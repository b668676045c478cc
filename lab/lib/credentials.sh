# Keys and a token, made once for each machine. They open nothing but the lab.

make_credentials() {
  [ -f ssh_key ] || ssh-keygen -q -t ed25519 -N '' -f ssh_key
  [ -f token ] || openssl rand -hex 16 >token
  [ -f accounts.key ] || openssl genrsa -out accounts.key 2048 2>/dev/null
  [ -f api.crt ] || openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 \
    -subj /CN=lab -addext "subjectAltName=IP:127.0.0.1,IP:$API_IN_GUEST" -keyout api.key -out api.crt 2>/dev/null
  [ -f tokens.csv ] || echo "$(cat token),admin,admin,system:masters" >tokens.csv
  [ -f kubeconfig ] || print_kubeconfig "127.0.0.1:$API_PORT" >kubeconfig
}

print_kubeconfig() { # HOST:PORT
  cat <<YAML
apiVersion: v1
kind: Config
current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: admin}}]
clusters: [{name: lab, cluster: {server: "https://$1", certificate-authority-data: $(base64 -w0 api.crt)}}]
users: [{name: admin, user: {token: "$(cat token)"}}]
YAML
}
