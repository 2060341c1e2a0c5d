//! The decimal digits that Java prints for a float up to JDK 18.
//!
//! They identify the number, but are not always the fewest or the nearest that do: 2e23 prints as
//! `1.9999999999999998E23`. From JDK 19 on, Java prints the same digits as Rust.

use num_bigint::BigInt;

/// The layout of a binary floating-point type.
#[derive(Clone, Copy)]
pub(super) struct Width {
    /// The bits of its significand.
    bits: i32,
    /// Its smallest number is two to this power.
    least_exponent: i32,
}

pub(super) const FLOAT: Width = Width { bits: 24, least_exponent: -149 };
pub(super) const DOUBLE: Width = Width { bits: 53, least_exponent: -1074 };

/// The number `digits` times ten to the `exponent`.
pub(super) struct Decimal {
    pub(super) digits: u64,
    pub(super) exponent: i32,
}

/// The number `odd` times two to the `exponent`.
struct Binary {
    odd: u64,
    exponent: i32,
    /// The power of two of its highest bit.
    top: i32,
    /// The next number of its type is greater by two to this power.
    gap: i32,
}

/// The digits of `value`, which is positive, finite and of the type `width`.
pub(super) fn before_jdk_19(value: f64, width: Width) -> Decimal {
    let number = Binary::of(value, width);
    if number.exponent >= 0 && number.top < 63 { number.whole() } else { number.expanded() }
}

impl Binary {
    fn of(value: f64, width: Width) -> Self {
        let biased = ((value.to_bits() >> 52) & 0x7ff) as i32;
        let significand = value.to_bits() & ((1 << 52) - 1) | u64::from(biased > 0) << 52;
        let odd = significand >> significand.trailing_zeros();
        let exponent = biased.max(1) - 1075 + significand.trailing_zeros().cast_signed();
        let top = exponent + odd.ilog2().cast_signed();
        Self { odd, exponent, top, gap: (top + 1 - width.bits).max(width.least_exponent) }
    }

    /// An integer that fits a `long` is printed in full, but for the last digits that a quarter of
    /// the gap covers.
    fn whole(&self) -> Decimal {
        let dropped = (1_u64 << (self.gap - 2).max(0)).ilog10();
        let unit = 10_u64.pow(dropped);
        let digits = ((self.odd << self.exponent) + unit / 2) / unit;
        Decimal { digits, exponent: dropped.cast_signed() }
    }

    /// Any other number is divided out digit by digit, until the digits so far, or those with the
    /// last one raised, lie within a margin of it.
    fn expanded(&self) -> Decimal {
        let first = self.estimated_magnitude();
        let mut division = Division::new(self, first);
        let mut digits = division.next_digit();
        let mut exponent = first;
        let magnitude = first - i32::from(digits == 0 && !division.may_round_up());
        // The scientific form gets a second digit even if the first would do.
        let mut needs_more = !(-3..8).contains(&magnitude);
        while needs_more || !(division.may_round_down() || division.may_round_up()) {
            digits = digits * 10 + division.next_digit();
            exponent -= 1;
            needs_more = false;
        }
        let is_nearer_above = match (&division.rest * 2_u8).cmp(&division.ten_units) {
            std::cmp::Ordering::Equal => digits % 2 == 1,
            order => order.is_gt(),
        };
        let rounds_up = division.may_round_up() && (is_nearer_above || !division.may_round_down());
        Decimal { digits: digits + u64::from(rounds_up), exponent }
    }

    /// The power of ten of the first digit, or one more, by the tangent of the logarithm at 1.5.
    #[expect(clippy::cast_possible_truncation, reason = "it is whole, and below 400")]
    fn estimated_magnitude(&self) -> i32 {
        let significand = self.odd as f64 / (1_u64 << self.odd.ilog2()) as f64;
        let within = (significand - 1.5) * 0.289_529_654 + 0.176_091_259;
        (within + f64::from(self.top) * std::f64::consts::LOG10_2).floor() as i32
    }
}

/// What is left of a number after some digits. All its values have one denominator.
struct Division {
    rest: BigInt,
    /// How far from the number a printed one may lie.
    margin: BigInt,
    /// What the next digit counts.
    unit: BigInt,
    ten_units: BigInt,
    /// The bits of the machine word that Java computes in, if the numbers fit one at the start.
    word: Option<u64>,
}

impl Division {
    /// Starts at the digit that counts ten to the `first`.
    fn new(number: &Binary, first: i32) -> Self {
        // Half the gap, which below a power of two is half as wide again.
        let margin = number.gap - 1 - i32::from(number.odd == 1);
        let common_twos = (first - margin).max(0);
        let rest_twos = (number.exponent - first + common_twos).unsigned_abs();
        let fives = BigInt::from(5).pow((-first).max(0).unsigned_abs());
        let unit = BigInt::from(5).pow(first.max(0).unsigned_abs()) << common_twos;
        let ten_units = &unit * 10_u8;
        let bits_of_fives = if first < 0 { fives.bits() } else { 0 };
        let bits_of_rest = u64::from(number.odd.ilog2() + 1 + rest_twos) + bits_of_fives;
        Self {
            rest: (&fives * number.odd) << rest_twos,
            margin: fives << (margin - first + common_twos),
            word: [32, 64].into_iter().find(|word| bits_of_rest.max(ten_units.bits()) < *word),
            unit,
            ten_units,
        }
    }

    fn next_digit(&mut self) -> u64 {
        let digit = &self.rest / &self.unit;
        self.rest = &self.rest % &self.unit * 10_u8;
        self.margin = self.wrapped(&self.margin * 10_u8);
        digit.iter_u64_digits().next().unwrap_or(0)
    }

    fn may_round_down(&self) -> bool {
        self.has_overflowed() || self.rest < self.margin
    }

    fn may_round_up(&self) -> bool {
        let reach = self.wrapped(&self.rest + &self.margin);
        let touches = self.word.is_none() && reach == self.ten_units;
        self.has_overflowed() || reach > self.ten_units || touches
    }

    fn has_overflowed(&self) -> bool {
        self.margin <= BigInt::ZERO
    }

    /// `number` as Java's word holds it. Its overflow shows in the last digit of some floats.
    fn wrapped(&self, number: BigInt) -> BigInt {
        let Some(bits) = self.word else { return number };
        let half = BigInt::from(1) << (bits - 1);
        (number + &half) % (&half * 2_u8) - half
    }
}
