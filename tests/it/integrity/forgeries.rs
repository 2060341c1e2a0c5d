//! Damaged input for each parser, by seeded changes.

use rowsmith_fuzz::Parser;

#[test]
fn every_parser_takes_its_sound_input_and_survives_damage() {
    let mut random = fastrand::Rng::with_seed(1);
    for name in Parser::names() {
        let parser = Parser::named(name).unwrap();
        assert_eq!(parser.feed(&parser.damaged(&[])), Ok(()), "{name}");
        let is_refused = |_: &u32| {
            let changes = [(); 8].map(|()| random.u8(..));
            parser.feed(&parser.damaged(&changes)).is_err()
        };
        assert!((0..40).filter(is_refused).count() > 0, "{name}");
    }
}
