#!/usr/bin/env bash
# Train the bundled models: recipes/build.sh DATA [WORK]. docs/models.md describes DATA. Run it again to resume.
set -euo pipefail
recipes=$(cd "$(dirname "$0")" && pwd)
data=$(cd "$1" && pwd)
mkdir -p "${2:-runs}"
cd "${2:-runs}"
noisy=$data/sidd-train/noisy
photos=$data/clean-photos

# stage NAME ARGUMENT...: trains NAME.tmbsn by NAME.toml, or by $recipe.toml if that is set.
stage() {
  [ -f "$1.tmbsn" ] || tmbsn train "${@:2}" --recipe "$recipes/${recipe:-$1}.toml" --cache cache -o "$1.tmbsn"
}

# From noisy images alone.
stage teacher-1 teacher "$noisy"
stage synthetic-student student "$noisy" --teacher teacher-1.tmbsn
first_teachers=(--teacher teacher-1.tmbsn --teacher synthetic-student.tmbsn)
stage sidd-1 student "$noisy" "${first_teachers[@]}" --start-from synthetic-student.tmbsn
stage teacher-2 teacher "$noisy" --start-from teacher-1.tmbsn --seed 1 \
  --description "The blind-spot teacher of the bundled students, from noisy SIDD blocks alone."
stage sidd-2 student "$noisy" --teacher teacher-2.tmbsn --teacher sidd-1.tmbsn --start-from sidd-1.tmbsn --seed 1
last_teachers=(--teacher sidd-2.tmbsn --teacher sidd-1.tmbsn)
stage sidd-3 student "$noisy" "${last_teachers[@]}" --start-from sidd-2.tmbsn --seed 2 \
  --description "For smartphone photos like SIDD's. Self-supervised: no clean image entered its training."

# With simulated noise over clean photos as well.
[ -f estimator.onnx ] || python "$recipes/estimator.py" "$data" sidd-1.tmbsn .
stage default-1 student --clean "$photos"
stage default-2 student "$noisy" "${first_teachers[@]}" --clean "$photos" --start-from default-1.tmbsn
python "$recipes/add_profile.py" default-2.tmbsn default-2-profiled.tmbsn
stage default-3 student --clean "$photos" --start-from default-2-profiled.tmbsn
stage default-4 student "$noisy" "${last_teachers[@]}" --clean "$photos" --start-from default-3.tmbsn --seed 1 \
  --description "For any photo. Learned from real SIDD noise and from simulated cameras."
recipe=int8 stage default-int8 student "$noisy" --teacher sidd-1.tmbsn --clean "$photos" --start-from default-4.tmbsn

python "$recipes/raw_start.py" default-2.tmbsn raw-0.tmbsn
stage raw-1 student --clean "$photos" --start-from raw-0.tmbsn
stage raw-2 student --clean "$photos" --start-from raw-1.tmbsn --seed 1 \
  --description "For a camera raw's mosaic, before demosaicing. Learned from simulated sensors."

python "$recipes/bundle.py" "$data" .
