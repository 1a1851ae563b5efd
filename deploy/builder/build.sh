#!/bin/sh
# build.sh WORK FLAG... builds WORK/context. Standard input is a tar file with the Dockerfile and the secrets.
# The image goes into WORK/image. Standard output is a tar file with its index and small parts.
# Exit code 137 means that memory has run out.
set -eu
work=$1 inputs=/dev/shm/build
shift
kills() { cat /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control 2>/dev/null | sed -n 's/^oom_kill //p'; }
trap 'rm -rf "$inputs"' EXIT
rm -rf "$inputs" "$work/image/index.json" "$work/image/ingest"
mkdir "$inputs"
tar -xm -C "$inputs"
before=$(kills)
buildctl --wait build --progress plain --frontend dockerfile.v0 --local "context=$work/context" \
	--local "dockerfile=$inputs/dockerfile" --output "type=oci,tar=false,dest=$work/image" "$@" >&2 || {
	[ "$(kills)" = "$before" ] || exit 137
	exit 1
}

# The layers that stay need not be written again by the next build.
cd "$work/image/blobs/sha256"
manifest=$(grep -oE '[0-9a-f]{64}' ../../index.json | head -n 1)
for blob in *; do
	[ "$blob" = "$manifest" ] || grep -q "$blob" "$manifest" || rm -f "$blob"
done
cd ../..
# shellcheck disable=SC2046 # their names are digests
tar -c index.json $(find blobs -type f -size -512k | head -n 12)
