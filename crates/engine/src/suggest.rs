//! What a misspelt name was probably meant to be.

use tracemill_model::printable;

/// A question that offers the closest candidates, or nothing if none is close.
pub fn did_you_mean<S: AsRef<str>>(
    word: &str,
    candidates: impl Iterator<Item = S>,
) -> Option<String> {
    let (word, limit) = (word.to_lowercase(), (word.len() / 3).clamp(1, 4));
    let mut close: Vec<_> = candidates
        .filter_map(|candidate| {
            let lower = candidate.as_ref().to_lowercase();
            let near = (lower.len().abs_diff(word.len()) <= limit)
                .then(|| strsim::osa_distance(&word, &lower));
            let distance = near
                .filter(|distance| *distance <= limit)
                .or(lower.contains(&word).then_some(limit + 1))?;
            Some((distance, lower.len(), printable(candidate.as_ref())))
        })
        .collect();
    close.sort();
    close.dedup();
    let best = close.first()?.0;
    let names: Vec<_> = close
        .iter()
        .take(3)
        .filter(|entry| entry.0 == best)
        .map(|entry| format!("`{}`", entry.2))
        .collect();
    Some(format!("Did you mean {}?", names.join(" or ")))
}
