# Reviews each pull request, and on request does a task and saves the result as a patch.
#
# Copy this to .github/workflows/latigo.yml. It needs the secret OPENAI_API_KEY, and two variables: LATIGO_GIT, the
# URL of Latigo's repository, and LATIGO_REV, the commit to build.
name: Latigo

on:
  pull_request:
  workflow_dispatch:
    inputs:
      task:
        description: What the agent should do
        required: true

permissions:
  contents: read

jobs:
  latigo:
    # A pull request from a fork is given no secrets.
    if: github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      security-events: write
    steps:
      # This comes before the checkout, so that nothing in a pull request can affect the build.
      - uses: actions/cache@v4
        id: cache
        with:
          path: ~/latigo
          key: latigo-${{ runner.os }}-${{ runner.arch }}-${{ vars.LATIGO_REV }}
      - name: Build Latigo
        if: steps.cache.outputs.cache-hit != 'true'
        env:
          LATIGO_GIT: ${{ vars.LATIGO_GIT }}
          LATIGO_REV: ${{ vars.LATIGO_REV }}
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --root ~/latigo --git "$LATIGO_GIT" --rev "$LATIGO_REV" latigo
      # Without the second line, Ubuntu leaves Latigo a weaker sandbox.
      - name: Set Latigo up
        run: |
          echo ~/latigo/bin >> "$GITHUB_PATH"
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0

      - uses: actions/checkout@v4
        with:
          # A review needs the commit at which the branches parted.
          fetch-depth: 0
          # The agent can read the checkout, so no token is left in it.
          persist-credentials: false

      # Names and tasks go through variables. Written into a script, they would be run as part of it.
      - name: Review
        id: review
        if: github.event_name == 'pull_request'
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          BASE: ${{ github.base_ref }}
        run: |
          code=0
          latigo review --base "origin/$BASE" --fail-on P1 --format sarif -o "$RUNNER_TEMP/review.sarif" || code=$?
          echo "code=$code" >> "$GITHUB_OUTPUT"
          exit "$code"
      - name: Show the findings on the pull request
        if: ${{ !cancelled() && (steps.review.outputs.code == '0' || steps.review.outputs.code == '3') }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ runner.temp }}/review.sarif

      - name: Do the task
        if: github.event_name == 'workflow_dispatch'
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          TASK: ${{ inputs.task }}
        run: |
          printf '%s' "$TASK" | latigo exec --sandbox workspace-write -o "$GITHUB_STEP_SUMMARY" -
          git add --all
          git diff --cached --binary > "$RUNNER_TEMP/change.patch"
      - if: github.event_name == 'workflow_dispatch'
        uses: actions/upload-artifact@v4
        with:
          name: change
          path: ${{ runner.temp }}/change.patch
