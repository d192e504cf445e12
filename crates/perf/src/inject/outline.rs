//! The description that a recording has when it is written again.

use crate::write::{Outline, event_descriptions};
use crate::{PerfData, RecordedBuildId, feature, sample_bit};

/// These tell how the input was stored, or are made by the writer.
const NOT_COPIED: [u64; 4] =
    [feature::BUILD_ID, feature::AUXTRACE, feature::DIR_FORMAT, feature::COMPRESSED];

pub(crate) fn of(trace: &PerfData, build_ids: Vec<RecordedBuildId>) -> Outline {
    let description = trace.description();
    let (order, is_pipe) = (description.header.order, description.header.is_pipe);
    let mut features = description.features.clone();
    features.retain(|number, bytes| {
        let is_end_mark = is_pipe && bytes.is_empty();
        !is_end_mark && !NOT_COPIED.contains(number) && !description.unsound.contains(number)
    });
    let mut attrs = description.attrs.to_vec();
    // A pipe has no way to say this.
    if is_pipe && attrs.iter().any(|attr| attr.has(sample_bit::BRANCH_STACK)) {
        features.insert(feature::BRANCH_STACK, Vec::new());
    }
    if !features.contains_key(&feature::EVENT_DESC) && attrs.iter().any(|it| it.name.is_some()) {
        for (index, attr) in attrs.iter_mut().enumerate().filter(|(_, it)| it.name.is_none()) {
            let of_format = trace.format(index).map(|it| format!("{}:{}", it.system, it.name));
            attr.name = of_format.or_else(|| attr.standard_name());
        }
        features.insert(feature::EVENT_DESC, event_descriptions(&attrs, order));
    }
    Outline { order, attrs, features, build_ids }
}
