//! Sets of row ids.

use rowsmith_domain::rows::RowIds;

use crate::assert_refused;

#[test]
fn shuffled_ids_are_kept_and_the_first_repeat_is_found() {
    // Few are inserted one by one, and many are sorted first.
    for count in [10, 10_000] {
        let ids = Vec::from_iter((0..count).map(|id| id * 7 % count * 1_000_003));
        let mut set = RowIds::default();
        assert_eq!(set.extend(&ids).unwrap(), None);
        assert!(set.iter().eq((0..count).map(|id| id * 1_000_003)));

        let mut overlapping = Vec::from_iter(ids.iter().map(|id| id + 1));
        overlapping[5] = ids[2];
        assert_eq!(set.extend(&overlapping).unwrap(), Some(5));
        assert!(overlapping.iter().all(|id| set.contains(*id)));

        let repeating = [&ids[..], &ids[3..4]].concat();
        assert_eq!(RowIds::default().extend(&repeating).unwrap(), Some(ids.len()));
        assert_refused(RowIds::given(&[&ids[..], &[-4]].concat()), "-4");
    }
}
