// A reporter for Jest and Mocha that writes JUnit XML to the file that TEST_REPORT names.
const fs = require("fs");
const path = require("path");

const top = process.cwd();
const report = path.resolve(process.env.TEST_REPORT);
const ours = /^--(reporters?=|ci$|bail=0$|coverage=false$)/;
const quoted = (text) => `"${String(text).replace(/[&<>"]/g, (sign) => `&#${sign.charCodeAt(0)};`)}"`;

module.exports = class Reporter {
  constructor(runner) {
    // The tests of a command-line program may read the arguments, and must not find those that we added.
    process.argv = process.argv.filter((word) => !ours.test(word));
    this.cases = [];
    if (typeof runner.on === "function") this.followMocha(runner);
  }

  add(file, name, mark) {
    const names = `classname=${quoted(path.relative(top, file || top))} name=${quoted(name)}`;
    this.cases.push(`<testcase ${names}>${mark}</testcase>`);
  }

  write() {
    fs.writeFileSync(report, `<testsuite>\n${this.cases.join("\n")}\n</testsuite>\n`);
  }

  followMocha(runner) {
    runner.on("pass", (test) => this.add(test.file, test.fullTitle(), ""));
    runner.on("pending", (test) => this.add(test.file, test.fullTitle(), "<skipped/>"));
    runner.on("fail", (test, error) => {
      this.add(test.file, test.fullTitle(), "<failure/>");
      console.log(`FAILED ${test.fullTitle()}\n${error.stack || error}\n`);
    });
    runner.on("end", () => {
      this.write();
      // A test that fails may leave a server open, and Mocha would wait for it for ever.
      setTimeout(() => process.exit(runner.failures ? 1 : 0), 2000).unref();
    });
  }

  // Jest calls these.
  onTestResult(_, { testFilePath, testExecError, testResults }) {
    if (testExecError) this.add(testFilePath, "(the file)", "<failure/>");
    for (const { ancestorTitles, title, status } of testResults) {
      const mark = { passed: "", failed: "<failure/>" }[status] ?? "<skipped/>";
      this.add(testFilePath, [...ancestorTitles, title].join(" "), mark);
    }
  }

  onRunComplete() {
    this.write();
  }

  getLastError() {}
};
