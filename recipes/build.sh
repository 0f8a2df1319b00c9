#!/usr/bin/env bash
# Train the bundled models: recipes/build.sh DATA [WORK]. docs/models.md describes DATA. Run it again to resume.
set -euo pipefail
recipes=$(dirname "$0") data=$1 work=${2:-runs}
noisy=$data/sidd-train/noisy photos=$data/clean-photos

stage() {
  local name=$1
  shift
  [ -f "$work/$name.tmbsn" ] || tmbsn train "$@" --recipe "$recipes/$name.toml" --cache "$work/cache" -o "$work/$name.tmbsn"
}

stage teacher teacher "$noisy" \
  --description "The blind-spot teacher of the bundled students, from noisy SIDD blocks alone."
stage apprentice student "$noisy" --teacher "$work/teacher.tmbsn"
advisers=(--teacher "$work/teacher.tmbsn" --teacher "$work/apprentice.tmbsn")
stage sidd student "$noisy" "${advisers[@]}" --start-from "$work/apprentice.tmbsn" \
  --description "For smartphone photos like SIDD's. Self-supervised: no clean image entered its training."
stage default-simulated student --clean "$photos"
stage default student "$noisy" "${advisers[@]}" --clean "$photos" --start-from "$work/default-simulated.tmbsn" \
  --description "For any photo. Learned from real SIDD noise and from simulated cameras."

python "$recipes/bundle.py" "$data" "$work"
