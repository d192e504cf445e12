//! Builds traces for tests and benchmarks. It shares no code with the readers that it tests.

#![expect(clippy::unwrap_used, reason = "a test that asks for an impossible trace should stop")]

pub mod ctf;
pub mod dat;
pub mod perf;

/// Settings for a property test that runs the same `cases` inputs every time.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(0x7ace),
        failure_persistence: None,
        ..Default::default()
    }
}
