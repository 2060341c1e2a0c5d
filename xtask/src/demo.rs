//! The main job on a small sample, with each command shown.

use std::fs;

use anyhow::Result;

use crate::process::{self, AS_IN_TESTS, cargo, command, target_directory};

const FILES: [(&str, &str); 2] = [
    (
        "photos.csv",
        "photo,label,score,taken\n007,cat,0.98,2026-03-01\n008,dgo,0.41,2026-03-01\n009,dog,0.93,2026-03-02\n\
         010,spam,0.02,2026-03-02\n011,cta,0.37,2026-03-03\n",
    ),
    ("fixes.csv", "_ROW_ID,label,score\n1,dog,1\n4,cat,1\n"),
];

const TABLE: &str = "wh/db.db/photos";
const STEPS: [&[&str]; 7] = [
    &["write", TABLE, "photos.csv"],
    &["scan", TABLE, "--columns", "_ROW_ID,label,score", "--where", "score < 0.5"],
    &["update", TABLE, "--from", "fixes.csv"],
    &["delete", TABLE, "--row-ids", "3"],
    &["scan", TABLE],
    &["history", TABLE],
    &["verify", TABLE],
];

pub(crate) fn run() -> Result<()> {
    process::run(cargo("build --locked --package rowsmith-cli").args(AS_IN_TESTS))?;
    let folder = target_directory().join("demo");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    println!("$ cd {}", folder.display());
    for (name, content) in FILES {
        fs::write(folder.join(name), content)?;
        print!("\n$ cat {name}\n{content}");
    }
    for args in STEPS {
        let shown = args
            .iter()
            .map(|arg| if arg.contains(' ') { format!("\"{arg}\"") } else { (*arg).to_owned() });
        println!("\n$ rowsmith {}", Vec::from_iter(shown).join(" "));
        process::run(
            command(target_directory().join("debug/rowsmith"), "").args(args).current_dir(&folder),
        )?;
    }
    Ok(())
}
