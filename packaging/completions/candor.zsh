#compdef candor
# Commands and flags come from the program's help, so they cannot fall behind it.

local program=$words[1]
local -a found
if ((CURRENT == 2)); then
  found=(${(f)"$($program --help | sed -En 's/^  ([a-z]+) +/\1:/p')"})
  _describe command found
elif [[ $PREFIX == -* ]]; then
  compadd -- ${(M)$($program help $words[2] 2>/dev/null | awk -F '  +' '/^  -/ { print $2 }' | tr -d ,):#-*}
elif [[ $words[CURRENT-1] == (--device|-dev) ]]; then
  compadd -- $($program devices 2>/dev/null | awk 'NR > 1 { print $1 }')
else
  compadd -- $($program list 2>/dev/null | awk 'NR > 1 { print $1 }')
  _files
fi
