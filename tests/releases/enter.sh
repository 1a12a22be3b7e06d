#!/bin/sh
# enter.sh FOLDER COMMAND...
# Runs the command with FOLDER/usr laid over /usr. Only that command sees the mount.
set -eu
folder=$(realpath "$1")
shift
as_root=
[ "$(id -u)" = 0 ] || as_root=--map-root-user
exec unshare --mount $as_root sh -ec 'mount -t overlay overlay -o "ro,lowerdir=$0/usr:/usr" /usr; exec "$@"' "$folder" "$@"
