//! Intel's IOMMU.

use tracemill_model::Text;

use super::table::{bits, has};
use super::{Call, Helper};

pub(super) const HELPERS: &[Helper] = &[Helper::text("decode_prq_descriptor", page_request)];

fn page_request(call: &Call<'_>, out: &mut Text) -> Option<()> {
    let [source, page, private_low, private_high] = call.last_numbers()?;
    write!(out, "rid={:#x} addr={:#x} ", bits(source, 16, 16), page >> 12);
    let access = [(page, 0), (page, 1), (source, 52), (source, 53), (page, 2)];
    for ((word, bit), letter) in access.into_iter().zip(*b"rwxpl") {
        out.push(if has(word, bit) { letter } else { b'-' });
    }
    write!(out, " pasid={:#x} index={:#x}", bits(source, 32, 20), bits(page, 3, 9));
    if has(source, 9) {
        writeln!(out, " private={private_low:#x}/{private_high:#x}");
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::super::testing::with_numbers;

    #[test]
    fn decodes_a_page_request() {
        let decode = |source| {
            with_numbers("", "decode_prq_descriptor", &[0, 256, source, 0x7f12_3456_700f, 1, 2])
        };
        let text = "rid=0x6a01 addr=0x7f1234567 rw--l pasid=0x2 index=0x1";
        assert_eq!(decode(0x2_6a01_0101).unwrap(), text);
        assert_eq!(decode(0x2_6a01_0301).unwrap(), format!("{text} private=0x1/0x2\n"));
    }
}
