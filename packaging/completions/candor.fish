# Commands and flags come from the program's help, so they cannot fall behind it.

function __candor_candidates
    set -l words (commandline -opc)
    if test (count $words) -eq 1
        $words[1] --help | string replace -rf '^  ([a-z]+) +' '$1\t'
    else if string match -q -- '-*' (commandline -ct)
        $words[1] help $words[2] | awk -F '  +' '/^  -/ { print $2 }' | string match -ra -- '(?<![^ ])-[^ ,]+'
    else if contains -- $words[-1] --device -dev
        $words[1] devices | awk 'NR > 1 { print $1 }'
    else
        $words[1] list | awk 'NR > 1 { print $1 }'
    end 2>/dev/null
end

complete -c candor -n 'test (count (commandline -opc)) -eq 1' -f
complete -c candor -a '(__candor_candidates)'
