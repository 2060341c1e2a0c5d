//! Damaged input for each parser, by seeded changes.

use rowsmith::ErrorKind;
use rowsmith_format::saved::SavedValues;
use rowsmith_fuzz::Parser;

#[test]
fn every_parser_takes_its_sound_input_and_survives_damage() {
    let mut random = fastrand::Rng::with_seed(1);
    for name in Parser::names() {
        let parser = Parser::named(name).unwrap();
        assert_eq!(parser.feed_sound(), Ok(()), "{name}");
        let mut is_refused = || parser.feed_damaged(&[(); 9].map(|()| random.u8(..))).is_err();
        let refusals = (0..24).filter(|_| is_refused()).count();
        assert!(refusals > 0 || (0..200).any(|_| is_refused()), "{name}");
    }
}

#[test]
fn xtask_runs_every_parser() {
    let source = include_str!("../../../xtask/src/fuzz.rs");
    let (_, from_list) = source.split_once("const PARSERS").unwrap();
    let (list, _) = from_list.split_once("];").unwrap();
    let quoted = list.split('"').skip(1).step_by(2);
    assert_eq!(Vec::from_iter(quoted), Vec::from_iter(Parser::names()));
}

#[test]
fn saved_values_that_state_a_huge_size_are_refused() {
    let mut content = br#"{"version":1,"columns":[],"offsets":"AAAAAAAAAAA="}"#.to_vec();
    content.push(b'\n');
    // The mark of an IPC message, and its size.
    content.extend([0xff; 4]);
    content.extend(i32::MAX.to_le_bytes());
    content.extend(crc32fast::hash(&content).to_le_bytes());
    let saved = SavedValues::decode(&content.into()).unwrap();
    assert_eq!(saved.batch(0).unwrap_err().kind(), ErrorKind::Corrupt);
}
