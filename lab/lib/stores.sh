# The stores that the tests query. Debian 12 has only Prometheus 2, so the others come from a later release.

STORES_RELEASE=forky

unpack_stores() {
  local program work=$LAB/stores.new
  if [ -d stores ]; then return; fi

  echo "lab: unpacking Prometheus 3 and VictoriaMetrics" >&2
  rm -rf "$work"
  mkdir -p "$work"/{bin,lists/partial}
  # Sources and lists of its own leave this machine's apt as it is.
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(debian_mirror) $STORES_RELEASE main" >"$work/sources.list"
  local apt=(-qq -o APT::Sandbox::User=root -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-)
  apt+=(-o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work")
  apt-get "${apt[@]}" update
  for program in prometheus promtool victoria-metrics; do
    (cd "$work" && apt-get "${apt[@]}" download $program && dpkg-deb -x ./${program}_*.deb files)
    mv "$work/files/usr/bin/$program" "$work/bin/"
    "$work/bin/$program" --version >/dev/null || fail "$program of Debian's $STORES_RELEASE does not run on this machine"
  done
  for program in prometheus promtool; do ln -s /usr/bin/$program "$work/bin/$program-2"; done
  mv "$work/bin" stores
  rm -rf "$work"
}
