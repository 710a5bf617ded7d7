#!/usr/bin/env bash
# Distils the bundled reader further on two cores, bundles it and calibrates the named readers.
# Usage: recipes/compact.sh SQUAD_TRAIN SQUAD_2_DEV PROSE WORK_FOLDER
set -euo pipefail
train=${1:?Name the SQuAD 1.1 training file} dev=${2:?Name the SQuAD 2.0 dev file}
prose=${3:?Name the prose} work=${4:?Name a folder to work in}

on_each_core() {
  OMP_NUM_THREADS=1 python -m "$@" --worker=0/2 &
  OMP_NUM_THREADS=1 python -m "$@" --worker=1/2
  wait $!
}

mkdir -p "$work"
[ -d "$work/start" ] || cp -r qa_models/pretrained/compact "$work/start"
[ -d "$work/writer" ] || python -m recipes.data.writer --train="$train" --output="$work/writer"
on_each_core recipes.data.questions --train="$train" --prose="$prose" --writer="$work/writer" \
  --output="$work/questions"
on_each_core recipes.data.label --questions="$work/questions" --output="$work/labelled"

start=$work/start
rates=(8e-4 5e-4)
for round in 0 1; do  # Each round has its own views of the questions.
  data=$work/data$round
  python -m recipes.data.compose --labelled="$work/labelled" --output="$data" --views=2 --seed=$round
  qa-models train --init="$start" --train="$data/train" --dev="$data/held_out" --precision=auto \
    --config=recipes/compact.toml --set learning_rate="${rates[round]}" --output="$work/round$round"
  start=$work/round$round
done

python -m recipes.bundle --runs="$work/round0,$work/round1"
python -m recipes.calibrate --mixed="$data/mixed" --dev="$dev"
