# Runs a study when a pull request changes the rules, and posts its report.
name: Rules study

on:
  pull_request:
    paths: [".homeostat/rules/**"]

permissions:
  contents: read
  pull-requests: write

# A newer push ends the study that is still spending on an older one.
concurrency:
  group: rules-study-${{ github.ref }}
  cancel-in-progress: true

env:
  TASKS: .homeostat/bench/tasks.yaml
  BUDGET_USD: 50
  REPEATS: 4

jobs:
  study:
    # A fork's pull request gets no key.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # tasks start from old commits
          persist-credentials: false
      - uses: astral-sh/setup-uv@v6
      - name: Install
        env:
          HOMEOSTAT_URL: ${{ vars.HOMEOSTAT_URL }}
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0  # or bubblewrap cannot start
          npm install --global @anthropic-ai/claude-code
          uv tool install "git+$HOMEOSTAT_URL"
      - name: Run the study
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          # Exit code 4 means that the budget or an outage stopped it. The runs so far are still worth a report.
          homeostat bench run --tasks "$TASKS" --out "$RUNNER_TEMP/study" --budget "$BUDGET_USD" --repeats "$REPEATS" \
            --jobs 2 || [ $? = 4 ]
      - name: Post the report
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        run: |
          homeostat bench report --out "$RUNNER_TEMP/study" --markdown > "$RUNNER_TEMP/report.md"
          cat "$RUNNER_TEMP/report.md" >> "$GITHUB_STEP_SUMMARY"
          gh pr comment "$PULL_REQUEST" --body-file "$RUNNER_TEMP/report.md"
      - name: Keep the rows, which hold no prompt and no code
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: rules-study
          path: |
            ${{ runner.temp }}/study/*.jsonl
            ${{ runner.temp }}/study/plan.json
