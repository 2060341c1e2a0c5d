//! Table options that show in the command's output.

use crate::Shell;

#[test]
fn a_sum_that_has_outgrown_its_precision_is_printed_in_full() {
    let shell = Shell::new();
    let options = "--option|merge-engine=aggregation|--option|fields.n.aggregate-function=sum";
    shell.ok(&format!("create|T|--columns|k INT, n DECIMAL(4, 2)|--primary-key|k|{options}"), "");
    for _ in 0..2 {
        shell.ok("write|T", "k,n\n1,60.25\n");
    }
    assert_eq!(shell.csv(), "k,n\n1,120.50\n");
}
