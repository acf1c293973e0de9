#!/bin/sh
# manual.sh PROGRAM VERSION prints the manual page, which is made of the program's own help.
set -eu

cat <<END
.TH CANDOR 1 "" "Candor $2"
.SH NAME
candor \\- run language models on this machine
.SH SYNOPSIS
.B candor
.I COMMAND
.RI [ ARGUMENTS ]
.SH DESCRIPTION
Candor runs GGUF models on a GPU or on the CPU, and stands in for Ollama and llama\\-server.
It does what was asked or says why not.
Without arguments, it suggests a first model for this machine.
.SH COMMANDS
END

overview=$("$1" --help)
for command in $(printf '%s\n' "$overview" | awk '/^  [a-z]/ { print $1 }'); do
  echo ".SS $command"
  help=$("$1" "$command" --help)
  # A flag's description follows two spaces, or stands on the next line.
  printf '%s\n' "$help" | sed 's/\\/\\e/g; s/-/\\-/g' | awk '
    /^$/ { next }
    /^Usage: / { print ".PP\n.B " substr($0, 8); next }
    /^[^ ].*:$/ { print ".PP\n.I " $0; next }
    /^  [^ ]/ { sub(/^  /, ".TP\n.B "); sub(/  +/, "\n\\\\\\&"); print; next }
    { sub(/^ */, "\\\\\\&"); print }'
done

cat <<'END'
.SH FILES
.TP
.I ~/.local/share/candor
Models and stored settings. CANDOR_HOME names another folder.
.TP
.I ~/.cache/candor
What can be made again, such as compiled kernels and cached prompts.
.TP
.I /etc/default/candor
The service's variables.
.SH SEE ALSO
.I /usr/share/doc/candor/README.md
END
