//! A set of CPUs as people write it: `0,2,8-15`.

use std::ops::RangeInclusive;
use std::str::FromStr;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuList(pub Vec<RangeInclusive<u32>>);

impl CpuList {
    pub fn contains(&self, cpu: u64) -> bool {
        u32::try_from(cpu).is_ok_and(|cpu| self.0.iter().any(|range| range.contains(&cpu)))
    }
}

impl FromStr for CpuList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let range = first
                .trim()
                .parse()
                .ok()
                .zip(last.trim().parse().ok())
                .map(|(first, last)| first..=last);
            let invalid = || {
                format!(
                    "`{}` is not a CPU or a rising range of CPUs, as in 0,2,8-15",
                    part.escape_debug()
                )
            };
            range.filter(|range| !range.is_empty()).ok_or_else(invalid)
        };
        text.split(',').map(range).collect::<Result<_, _>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_numbers_and_ranges() {
        assert_eq!("0, 2,8-15\r\n".parse(), Ok(CpuList(vec![0..=0, 2..=2, 8..=15])));
        for bad in ["", "1,", "3-1", "-1", "a", "1-2-3"] {
            assert!(bad.parse::<CpuList>().is_err(), "{bad}");
        }
    }
}
