# Builds a Dockerfile without an engine or a registry. Its ARG BASE_IMAGE gets a stand-in for python:3-slim.

buildah() { command buildah --root "$LAB/images" --runroot "$LAB/images/run" --storage-driver vfs "$@"; }

build_image() { # NAME CONTEXT [ARCHIVE]
  local name=$1 context archive
  context=$(realpath "$2")
  archive=$(realpath -m "${3:-$LAB/image.tar}")
  cd "$LAB"
  buildah build --isolation chroot --pull-never --format docker -v /etc/ssl/certs:/etc/ssl/certs:ro \
    --build-arg BASE_IMAGE=localhost/python -t "$name" "$context"
  rm -f "$archive"
  buildah push -q "$name" "docker-archive:$archive:$name"
  buildah rmi "$name" >/dev/null # vfs keeps a whole copy of each
}

make_python_image() {
  local container
  if buildah inspect --type image localhost/python >/dev/null 2>&1; then return; fi
  rm -rf python
  bootstrap python python3-venv,python-is-python3
  # The guest unpacks slowly, so the image keeps little that Python does not need.
  rm -rf python/var/{cache,lib/apt,lib/dpkg} python/usr/share/{doc,info,locale,man,perl*,zoneinfo}
  rm -rf python/usr/lib/*/{gconv,perl*,libperl*} python/usr/bin/perl*
  container=$(buildah from scratch)
  buildah add -q "$container" python / >/dev/null
  buildah config --env PATH=/usr/local/bin:/usr/bin:/bin --env PIP_CERT=/etc/ssl/certs/ca-certificates.crt "$container"
  buildah commit -q --rm "$container" localhost/python >/dev/null
  rm -rf python
}

load_image() { guest_ssh ctr -n k8s.io images import - <"${1:-$LAB/image.tar}"; } # [ARCHIVE]
