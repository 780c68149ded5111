#!/usr/bin/env bash
# Writes what the trainer reads into a folder: cases.jsonl, train.jsonl and validation.jsonl.
set -euo pipefail
program=$1
folder=$2
notes=$(dirname "$0")/notes

job_cases() {
  local split=$1 rounds=$2 causes=$3 seed=$4
  for job in congestion faults episodes; do
    for file in "$notes/$job/$split"/*.tsv; do
      "$program" cases --job $job --labelled-notes "$file" --rounds "$rounds" --seed "$seed"
    done
  done
  "$program" cases --job causes --count "$causes" --seed "$seed"
}

job_cases train 2 400 1 >"$folder/train.jsonl"
job_cases validation 1 100 2 >"$folder/validation.jsonl"
"$program" cases >"$folder/cases.jsonl"
