# Holds a coding agent's riskiest commands for a person. It guards against mistakes, and is no
# sandbox: a script or another tool can do the same unseen. Change it as you like, then:
#
#     tiergate policy patch coding.yaml
#
# `shell_commands` gives each command as a list of words, and finds those behind `sudo`, `&&` or
# `bash -c` too. A command that cannot be parsed is held, so each rule first looks for its word.
rules:
  force_push:
    when: |-
      tool.name in ['Bash', 'run_shell_command', 'Monitor', 'PowerShell'] && has(args.command) &&
      args.command.matches(r'(?s)\bgit\b.*\spush\b') &&
      shell_commands(args.command).exists(c, c[0] == 'git' && 'push' in c &&
        c.exists(word, word.matches(r'^(--force.*|--mirror|-[a-z]*f[a-z]*|\+.+)$')))
    then: hold
    message: A force push can destroy other people's work.

  # A path that only the shell can work out, such as ~/x or $DIR, counts as outside.
  # To allow a folder, add to the last line: && !path_within(path, '/tmp')
  delete_outside_project:
    when: |-
      tool.name in ['Bash', 'run_shell_command', 'Monitor', 'PowerShell'] && has(args.command) &&
      args.command.matches(r'\brm\b|\s-delete\b') &&
      shell_deletes(args.command, call.cwd).exists(path,
        path == run.folder || !path_within(path, run.folder))
    then: hold
    message: This deletes the project, or a folder that may be outside it.

  publish:
    when: |-
      tool.name in ['Bash', 'run_shell_command', 'Monitor', 'PowerShell'] && has(args.command) &&
      args.command.matches(r'[\s:](publish|upload|deploy|release create|(--)?push)\b') &&
      shell_commands(args.command).exists(c, !('--dry-run' in c || '--help' in c) &&
        c.join(' ').matches(
          // What may run the program,
          r'^(python[0-9.]* -m |npx |uvx |(uv|poetry|pipx) run |pnpm |yarn )?(' +
          // and the program, with any options before what it is told to do.
          r'(npm|pnpm|yarn|bun|lerna|cargo|uv|poetry|hatch|flit|pdm)( [-+]\S+( \S+)?)* (run )?publish|' +
          r'twine upload|(gem|helm|dotnet nuget|(docker|podman)( image| compose)?) push|' +
          r'docker .* --push|gradlew? (.* )?(\S*:)?publish|mvnw? (.* )?deploy|gh release (create|upload)' +
          r')( |$)'))
    then: hold
    message: What is published cannot be taken back.
