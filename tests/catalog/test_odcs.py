import pytest

from airflow_dq.config.loading import load_suite

CONTRACT = """\
apiVersion: v3.1.0
kind: DataContract
id: orders
domain: Sales
servers: [{server: lake, type: local, path: "FOLDER/{object}.csv", format: csv}]
schema:
  - name: orders
    description: One row for each order.
    properties:
      - {name: id, primaryKey: true}
      - {name: customer, required: true, relationships: [{to: customers.id}]}
      - name: amount
        description: In euros.
        classification: restricted
        logicalTypeOptions: {exclusiveMinimum: 0}
        quality: [{metric: nullValues, mustBeLessThan: 50, unit: percent}]
      - name: state
        quality: [{metric: invalidValues, arguments: {validValues: [open, "O'Neil"]}, mustBe: 0, severity: error}]
    quality:
      - {metric: rowCount, mustBeGreaterThan: 2}
      - {name: total, type: sql, query: "SELECT sum(amount) FROM {object}", mustBeBetween: [0, 100]}
      - {type: text, description: Looks right.}
  - name: customers
    properties: [{name: id}]
slaProperties: [{property: retention, value: 3, unit: y}]
"""


@pytest.fixture
def contract(tmp_path):
    (tmp_path / "customers.csv").write_text("id\n1\n")
    (tmp_path / "contract.yaml").write_text(CONTRACT.replace("FOLDER", str(tmp_path)))
    return tmp_path / "contract.yaml"


def test_the_suite_judges_as_the_contract_does_and_lists_the_rest(catalog_command, contract, checker):
    done = catalog_command("import", contract, "--object", "orders")
    contract.with_name("suite.yaml").write_text(done.stdout)
    suite = load_suite(contract.with_name("suite.yaml"))
    assert (suite.dataset.about.subject_area, suite.dataset.about.primary_key) == ("Sales", ("id",))
    assert [check.label for check in suite.checks if check.action == "block"] == ["invalid_count(state)"]
    lost = [line.partition("contract.yaml:")[2] for line in done.stderr.splitlines()[1:]]
    assert [line.partition(":")[0] for line in lost] == ["14", "22", "25"]

    def failing(rows):
        contract.with_name("orders.csv").write_text(f"id,customer,amount,state\n{rows}")
        return {each.name for each in checker.run(suite.dataset, *suite.checks) if each.status != "passed"}

    assert failing("1,1,5,open\n2,1,,O'Neil\n3,1,7,open\n") == set()
    assert failing("1,2,0,lost\n1,,,open\n") == {check.label for check in suite.checks} - {"null_count(id)"}


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [("", "", "choose one with --object"), ("v3.1.0", "v2.2.0", "only ODCS 3"), ("DataContract", "Pod", "no ODCS")],
)
def test_what_cannot_be_imported_says_why(catalog_command, contract, old, new, reason):
    contract.write_text(contract.read_text().replace(old, new))
    done = catalog_command("import", contract)
    assert (done.exit_code, done.stdout) == (2, "")
    assert reason in done.stderr
