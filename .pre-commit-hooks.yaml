# Both hooks import the program, so they run the graphgen of the project's own environment, where its dependencies are.
# They always run: a data file or an env file can change a graph as well as a module can.
- id: graphgen-compile-check
  name: graphgen output is current
  description: Fail if the committed output is stale. Give the arguments of `graphgen compile` in `args`.
  entry: graphgen compile --check
  args: [langgraph.json, -o, compiled]
  language: system
  pass_filenames: false
  always_run: true
- id: graphgen-check
  name: graphgen checks
  description: Fail if a check finds a mistake in a graph. Give the targets in `args`.
  entry: graphgen check
  args: [langgraph.json]
  language: system
  pass_filenames: false
  always_run: true
