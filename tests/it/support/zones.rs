//! Sessions in a time zone of the test's choice.

use std::sync::Arc;

use rowsmith::adapters::SystemClock;
use rowsmith::{Rowsmith, Table};
use rowsmith_domain::zone::Zone;
use rowsmith_ports::{Clock, MockClock};

/// `session` for a user in the zone `name`.
pub(crate) fn in_zone(session: &Rowsmith, name: &str) -> Rowsmith {
    let mut clock = MockClock::new();
    clock.expect_zone().return_const(Zone::named(name));
    clock.expect_now_millis().returning(|| SystemClock::default().now_millis());
    session.clone().with_clock(Arc::new(clock))
}

/// `table` for a user in the zone `name`, whose clock stands at `now_millis`.
pub(crate) async fn at_time(
    session: &Rowsmith,
    table: &Table,
    name: &str,
    now_millis: i64,
) -> Table {
    let mut clock = MockClock::new();
    clock.expect_zone().return_const(Zone::named(name));
    clock.expect_now_millis().return_const(now_millis);
    session.clone().with_clock(Arc::new(clock)).open(table.location()).await.unwrap()
}
