//! Builds that are meant to share their compiled crates. One feature more or less on a crate at the
//! bottom, such as `chrono`, compiles Arrow and all above it again.

use std::collections::BTreeSet;
use std::process::Command;

/// Each crate that a build with these Cargo arguments compiles, with its features.
fn compiled_for(args: &str) -> BTreeSet<String> {
    let output = Command::new(env!("CARGO"))
        .args(["tree", "--locked", "--prefix=none", "--format={p} [{f}]"])
        .args(args.split(' '))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tree = String::from_utf8(output.stdout).unwrap();
    tree.lines().map(|line| line.trim_end_matches(" (*)").to_owned()).collect()
}

/// Fails if the build `part` compiles anything that `whole` has not compiled in the same way.
fn assert_shared(part: &str, whole: &BTreeSet<String>) {
    assert_eq!(
        Vec::from_iter(compiled_for(part).difference(whole)),
        [""; 0],
        "`{part}` needs these with the other build's features; see `crates/cli/Cargo.toml`"
    );
}

#[test]
fn the_command_compiles_nothing_that_the_wheel_has_not() {
    let wheel = compiled_for("--package rowsmith-python --edges no-dev");
    assert_shared("--package rowsmith-cli --edges no-dev", &wheel);
}

#[test]
fn the_demo_the_debug_wheel_and_one_packages_tests_share_the_workspaces_build() {
    let workspace = compiled_for("--workspace");
    for part in [
        "--package rowsmith-cli --edges no-dev --features rowsmith/mocks",
        "--package rowsmith-python --edges no-dev --features rowsmith/mocks",
        "--package rowsmith-cli",
        "--package rowsmith-tests",
    ] {
        assert_shared(part, &workspace);
    }
}
