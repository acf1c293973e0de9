# shellcheck shell=bash
# Commands and flags come from the program's help, so they cannot fall behind it.

_candor() {
  local line=${COMP_LINE:0:COMP_POINT} typed candidate candidates
  typed=${line##* }
  if [[ $COMP_CWORD -eq 1 ]]; then
    candidates=$("$1" --help | awk '/^  [a-z]/ { print $1 }')
  elif [[ $typed == -* ]]; then
    candidates=$("$1" help "${COMP_WORDS[1]}" | awk -F '  +' '/^  -/ { print $2 }' | tr -s ', ' '\n')
  elif [[ $3 == --device || $3 == -dev ]]; then
    candidates=$("$1" devices | awk 'NR > 1 { print $1 }')
  elif [[ $3 != -* || $3 == -m || $3 == --model ]]; then
    candidates=$("$1" list | awk 'NR > 1 { print $1 }')
  fi 2>/dev/null
  # Bash ends a word at a colon, so what is typed up to the last one is left off.
  while read -r candidate; do
    [[ -z $candidate || $candidate != "$typed"* ]] || COMPREPLY+=("${candidate#"${typed%"${typed##*:}"}"}")
  done <<<"${candidates:-}"
}

complete -o default -F _candor candor
