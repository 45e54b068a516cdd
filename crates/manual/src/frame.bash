_skidway() {
    local command='' what=() flags words place
    ((COMP_CWORD == 1)) || command=${COMP_WORDS[1]}
    case $command in
@CASES@
    esac
    if ((${#what[@]} > 0)); then
        :
    elif [[ $2 == -* ]]; then
        what=(-W "$flags")
    elif [[ -z $words ]]; then
        what=(-f)
    elif ((COMP_CWORD == place)); then
        what=(-W "$words")
    else
        what=(-W "$flags")
    fi
    [[ ${what[0]} == -W ]] || compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen "${what[@]}" -- "$2")
}
complete -F _skidway skidway
