# Holds a coding agent's riskiest commands for a person. It guards against mistakes, and is no
# sandbox: a script or another tool can do the same unseen. Change it as you like, then:
#
#     tiergate policy patch coding.yaml
#
# `shell_commands` gives each command as a list of words, and finds those behind `sudo`, `&&` or
# `bash -c` too. A command that it cannot parse is held, so each rule first looks for its word.
rules:
  force_push:
    when: |-
      tool.name in ['Bash', 'run_shell_command'] && args.command.matches(r'(?s)\bgit\b.*\bpush\b') &&
      shell_commands(args.command).exists(c, c[0] == 'git' && 'push' in c &&
        c.exists(word, word.matches(r'^(--force.*|--mirror|-[a-z]*f[a-z]*|\+.+)$')))
    then: hold
    message: A force push can destroy other people's work.

  delete_outside_project:
    when: |-
      tool.name in ['Bash', 'run_shell_command'] && args.command.matches(r'\brm\s|\s-delete\b') &&
      shell_commands(args.command).exists(c,
        // It deletes recursively,
        (c[0] == 'rm' && c.exists(word, word.matches('^(-[a-zA-Z]*[rR]|--r)')) ||
         c[0] == 'find' && ('-delete' in c || 'rm' in c)) &&
        // and names a path that may be outside, such as ~/x, $DIR or, for rm, the project itself,
        (c.exists(word, word != c[0] && !word.startsWith('-') && word != '{}' &&
           !path_within(c[0] == 'rm' ? word + '/..' : word, run.folder, call.cwd)) ||
         // or gets its paths from xargs,
         c.all(word, word == 'rm' || word.startsWith('-')) ||
         // or comes with a `cd` that leaves the project.
         shell_commands(args.command).exists(cd, cd[0] in ['cd', 'pushd'] &&
           (size(cd) == 1 || cd[1] == '-' || !path_within(cd[size(cd) - 1], run.folder, call.cwd)))))
    then: hold
    message: This deletes a folder that may be outside the project.

  publish:
    when: |-
      tool.name in ['Bash', 'run_shell_command'] &&
      args.command.matches(r'\b(publish|upload|push|release|deploy)\b') &&
      shell_commands(args.command).exists(c, !('--dry-run' in c || '--help' in c) && (
        c[0] in ['npm', 'pnpm', 'yarn', 'bun', 'npx', 'cargo', 'uv', 'poetry', 'hatch', 'flit', 'pdm',
                 'gradle', 'gradlew'] && 'publish' in c ||
        'twine' in c && 'upload' in c ||
        c[0] in ['docker', 'podman', 'helm', 'gem', 'dotnet'] && ('push' in c || '--push' in c) ||
        c[0] in ['mvn', 'mvnw'] && 'deploy' in c ||
        c[0] == 'gh' && 'release' in c && ('create' in c || 'upload' in c)))
    then: hold
    message: What is published cannot be taken back.
