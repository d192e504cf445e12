//! Asks the host how each field's values are to be wrapped.

use pyo3::prelude::*;
use tracemill_ctf::metadata::{FieldClass, Length, Meaning, Structure};
use tracemill_model::{Field, FieldKind};

use crate::form::Form;

/// The form of a scope, which is a structure. `class` has what the model does not keep.
pub fn scope(
    host: &Bound<'_, PyAny>,
    fields: &[Field],
    class: Option<&Structure>,
) -> PyResult<Form> {
    let mut form = Form::plain(host.py(), "", &FieldKind::Record(fields.to_vec()));
    dress(host, &mut form, class.cloned().map(FieldClass::Structure).as_ref())?;
    Ok(form)
}

fn dress(host: &Bound<'_, PyAny>, form: &mut Form, class: Option<&FieldClass>) -> PyResult<()> {
    for (index, part) in form.parts.iter_mut().enumerate() {
        let class = match class {
            Some(FieldClass::Structure(Structure { members, .. })) => {
                let name = part.name.to_str(host.py())?;
                // Members with a role are left out, so none comes earlier in the class.
                members.iter().skip(index).find(|it| it.name == name).map(|member| &member.class)
            }
            Some(FieldClass::Array { element, .. }) => Some(&**element),
            Some(FieldClass::Optional { content, .. }) => Some(&**content),
            Some(FieldClass::Variant { options, .. }) => options.get(index).map(|it| &it.class),
            _ => None,
        };
        dress(host, part, class)?;
    }
    let labels = match &form.kind {
        FieldKind::Styled(_, style) => &style.labels[..],
        _ => &[],
    };
    let labels = labels.iter().map(|label| {
        (&label.text, label.ranges.iter().map(|it| (*it.start(), *it.end())).collect::<Vec<_>>())
    });
    let bits = if let Some(FieldClass::Fixed(fixed)) = class { fixed.bits } else { 0 };
    let facts = (sort(&form.kind, class), labels.collect::<Vec<_>>(), bits);
    form.wrapper = host.call_method1("wrapper", facts)?.extract()?;
    Ok(())
}

fn sort(kind: &FieldKind, class: Option<&FieldClass>) -> &'static str {
    match (kind, class) {
        (_, Some(FieldClass::Fixed(fixed))) if matches!(fixed.meaning, Meaning::BitMap { .. }) => {
            "bits"
        }
        (_, Some(FieldClass::Array { length: Length::Static(_), .. })) => "static array",
        (_, Some(FieldClass::Blob { length: Length::Static(_), .. })) => "static blob",
        (_, Some(FieldClass::Variant { selector, .. })) if selector.is_signed => "signed variant",
        (FieldKind::Int(int) | FieldKind::Styled(int, _), _) if int.int_type().signed => "signed",
        (FieldKind::Int(_) | FieldKind::Styled(..) | FieldKind::StringAddress(_), _) => "unsigned",
        (FieldKind::Bool(_), _) => "bool",
        (FieldKind::Text(_), _) => "string",
        (FieldKind::Float(bits), _) if bits.int_type().size() == 4 => "single",
        (FieldKind::Float(_), _) => "double",
        (FieldKind::Bytes(_) | FieldKind::Wide(_), _) => "blob",
        (FieldKind::Record(_), _) => "structure",
        (
            FieldKind::List(_) | FieldKind::Texts(_) | FieldKind::Ints(..) | FieldKind::Cpus(..),
            _,
        ) => "array",
        (FieldKind::Choice(choice), _) if choice.is_optional => "option",
        (FieldKind::Choice(_), _) => "variant",
    }
}
