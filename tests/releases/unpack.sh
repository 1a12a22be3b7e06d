#!/bin/sh
# unpack.sh SUITE FOLDER 'PACKAGE...'...
# Unpacks packages of another Debian release, and all that they need, under FOLDER/usr. apt checks their signatures.
# It gets a state of its own, and no package's script runs, so the system is left as it is.
set -eu
suite=$1 folder=$(realpath -m "$2")
shift 2

mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | head -n 1)
[ -n "$mirror" ] || { echo "This needs Debian, and its package lists: run apt-get update" >&2; exit 1; }
state=$folder/apt
mkdir -p "$state/lists/partial" "$state/archives/partial" "$state/none"
touch "$state/status"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" \
  >"$state/sources.list"
apt() {
  apt-get -qq -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/none" \
    -o "Dir::State::Lists=$state/lists" -o "Dir::State::Status=$state/status" -o "Dir::Cache=$state" \
    -o "APT::Sandbox::User=$(id -un)" -o Acquire::Retries=3 "$@"
}
apt update
# Each group by itself, since the run times of two Clangs conflict. Their files stand in different folders.
for packages; do
  # shellcheck disable=SC2086
  apt --download-only --no-install-recommends install $packages
done
# The tests' own Python, and Perl with its modules, stay the system's.
for package in "$state"/archives/*.deb; do
  dpkg-deb --fsys-tarfile "$package" |
    tar -x -C "$folder" --exclude=./usr/share/doc --exclude=./usr/bin/python3 --exclude=./usr/bin/perl
done
rm -r "$state"
