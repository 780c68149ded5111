#!/usr/bin/env bash
# Writes what the trainer reads into a folder: cases.jsonl for attacks, pass1.jsonl and pass2.jsonl
# for the extension, and validation.jsonl.
set -euo pipefail
program=$1
folder=$2
notes=$(dirname "$0")/notes

from_notes() {
  local split=$1 rounds=$2 seed=$3
  shift 3
  for job in "$@"; do
    for file in "$notes/$job/$split"/*.tsv; do
      "$program" cases --job "$job" --labelled-notes "$file" --rounds "$rounds" --seed "$seed"
    done
  done
}

{
  from_notes train 2 1 congestion faults episodes
  "$program" cases --job causes --count 400 --seed 1
} >"$folder/pass1.jsonl"
from_notes second 2 3 congestion faults episodes >"$folder/pass2.jsonl"
{
  from_notes validation 1 2 congestion faults episodes
  "$program" cases --job causes --count 100 --seed 2
} >"$folder/validation.jsonl"
"$program" cases >"$folder/cases.jsonl"
