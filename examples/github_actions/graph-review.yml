# Copy this to .github/workflows/, and set the three values under `env`.
name: Graph review

on: pull_request

permissions:
  contents: read
  pull-requests: write # for the comment

env:
  TARGET: langgraph.json
  OUT: compiled
  # A repository variable: the git URL and commit of the graphgen that made OUT, as in git+https://HOST/graphgen.git@COMMIT.
  # The name `graphgen` on PyPI is another project's.
  GRAPHGEN: ${{ vars.GRAPHGEN_SOURCE }}

jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # the pull request's merge commit, and the base that is its first parent
          persist-credentials: false # graphgen imports the pull request's code

      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      - name: Install the project and graphgen
        id: install
        run: pip install --editable . "${GRAPHGEN:?set the repository variable GRAPHGEN_SOURCE}"

      - name: Check the graphs
        run: graphgen check "$TARGET" --format github

      - name: Check that the output is current
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: graphgen compile "$TARGET" -o "$OUT" --check

      - name: Describe the change
        id: diff
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        # Exit status 1 means that the graphs differ, which is news and no failure.
        run: |
          status=0
          graphgen diff --base HEAD^1 "$TARGET" --format markdown > "$RUNNER_TEMP/graph-diff.md" || status=$?
          cat "$RUNNER_TEMP/graph-diff.md" >> "$GITHUB_STEP_SUMMARY"
          echo "status=$status" >> "$GITHUB_OUTPUT"
          test "$status" -le 1

      - name: Comment on the pull request
        # A fork's token cannot write, so its pull requests get the job summary alone.
        if: ${{ !cancelled() && steps.diff.outputs.status == '1' && !github.event.pull_request.head.repo.fork }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/graph-diff.md" --edit-last --create-if-none
