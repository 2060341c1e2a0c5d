//! Sessions in a time zone of the test's choice.

use std::sync::Arc;

use rowsmith::Rowsmith;
use rowsmith::adapters::SystemClock;
use rowsmith_domain::zone::Zone;
use rowsmith_ports::{Clock, MockClock};

/// `session` for a user in the zone `name`.
pub(crate) fn in_zone(session: &Rowsmith, name: &str) -> Rowsmith {
    let mut clock = MockClock::new();
    clock.expect_zone().return_const(Zone::named(name));
    clock.expect_now_millis().returning(|| SystemClock::default().now_millis());
    session.clone().with_clock(Arc::new(clock))
}
