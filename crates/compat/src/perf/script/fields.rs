//! `-F`: which columns each class of event is asked to have.

use tracemill_perf::Attr;

/// A set of columns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Fields(u32);

macro_rules! fields {
    ($($constant:ident $name:literal)*) => {
        #[expect(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($constant),* }

        $(pub(super) const $constant: Fields = Fields(1 << Bit::$constant as u32);)*

        const NAMES: &[(&str, Fields)] = &[$(($name, $constant)),*];
    };
}

fields! {
    COMM "comm" PID "pid" TID "tid" CPU "cpu" MISC "misc" TOD "tod" TIME "time" PERIOD "period"
    EVENT "event" FLAGS "flags" TRACE "trace" ADDR "addr" DATA_SRC "data_src" WEIGHT "weight"
    INS_LAT "ins_lat" RETIRE_LAT "retire_lat" CGROUP "cgroup" IP "ip" SYM "sym" SYMOFF "symoff"
    DSO "dso" DSOFF "dsoff" SRCLINE "srcline" IREGS "iregs" UREGS "uregs" BRSTACK "brstack"
    BRSTACKSYM "brstacksym" BRSTACKOFF "brstackoff" BPF_OUTPUT "bpf-output" PHYS_ADDR "phys_addr"
    DATA_PAGE_SIZE "data_page_size" CODE_PAGE_SIZE "code_page_size"
}

/// Only what is decoded from a hardware trace has these.
const ALWAYS_EMPTY: [&str; 4] = ["synth", "ipc", "machine_pid", "vcpu"];
const LACKING: [&str; 10] = [
    "insn",
    "insnlen",
    "disasm",
    "brstackinsn",
    "brstackinsnlen",
    "brstackdisasm",
    "brcntr",
    "callindent",
    "srccode",
    "metric",
];

impl Fields {
    pub const NONE: Self = Self(0);

    pub const fn of<const N: usize>(parts: [Self; N]) -> Self {
        let (mut bits, mut index) = (0, 0);
        while index < N {
            bits |= parts[index].0;
            index += 1;
        }
        Self(bits)
    }

    /// Whether it has any of `other`.
    #[inline(always)]
    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline(always)]
    pub const fn bits(self) -> u32 {
        self.0
    }

    pub fn first_name(self) -> &'static str {
        NAMES.iter().find(|(_, field)| self.has(*field)).map_or("", |(name, _)| name)
    }
}

/// Events of one class have the same columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Hardware,
    Software,
    Tracepoint,
    Cache,
    Raw,
    Breakpoint,
    Other,
}

impl Class {
    /// In the order of the attribute's types.
    pub const ALL: [Self; 7] = [
        Self::Hardware,
        Self::Software,
        Self::Tracepoint,
        Self::Cache,
        Self::Raw,
        Self::Breakpoint,
        Self::Other,
    ];

    pub fn of(attr: &Attr) -> Self {
        Self::ALL.get(attr.kind as usize).copied().unwrap_or(Self::Other)
    }

    pub fn prefix(self) -> Option<&'static str> {
        match self {
            Self::Hardware => Some("hw"),
            Self::Software => Some("sw"),
            Self::Tracepoint => Some("trace"),
            Self::Raw => Some("raw"),
            Self::Breakpoint => Some("break"),
            Self::Cache | Self::Other => None,
        }
    }

    fn default_fields(self) -> Fields {
        let head = Fields::of([COMM, TID, CPU, TIME, EVENT]);
        let sampled = Fields::of([head, PERIOD, IP, SYM, SYMOFF, DSO]);
        let memory = [ADDR, DATA_SRC, WEIGHT, INS_LAT, RETIRE_LAT, PHYS_ADDR];
        match self {
            Self::Tracepoint => head.with(TRACE),
            Self::Software => sampled.with(BPF_OUTPUT),
            Self::Raw => Fields::of([sampled, Fields::of(memory), DATA_PAGE_SIZE, CODE_PAGE_SIZE]),
            _ => sampled,
        }
    }

    fn cannot_have(self) -> Fields {
        match self {
            Self::Tracepoint => Fields::NONE,
            Self::Software => TRACE,
            _ => TRACE.with(BPF_OUTPUT),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Request {
    pub fields: Fields,
    /// Named for all classes, so that it is an error if they were not sampled.
    pub required: Fields,
    pub removed: Fields,
    pub is_changed: bool,
    /// Its prefix was given with no column after it.
    pub must_exist: bool,
}

/// One for each of [`Class::ALL`].
pub(super) fn requests(arguments: &[String]) -> Result<[Request; 7], String> {
    let mut requests =
        Class::ALL.map(|class| Request { fields: class.default_fields(), ..Request::default() });
    for argument in arguments {
        apply(argument, &mut requests).map_err(|why| format!("-F {argument}: {why}"))?;
    }
    Ok(requests)
}

fn apply(argument: &str, requests: &mut [Request; 7]) -> Result<(), String> {
    let (only, list) = match argument.split_once(':') {
        Some(("synth", _)) => return Ok(()),
        Some((prefix, list)) => {
            let class = Class::ALL.into_iter().find(|class| class.prefix() == Some(prefix));
            (Some(class.ok_or("the type must be hw, sw, trace, raw, break or synth")?), list)
        }
        None if argument.is_empty() => return Err("name at least one field".to_owned()),
        None => (None, argument),
    };
    let words = list.split(',').filter(|word| !word.is_empty());
    let changes = words.clone().filter(|word| word.starts_with(['+', '-'])).count();
    if changes != 0 && changes != words.clone().count() {
        return Err("either all fields have a + or -, or none".to_owned());
    }
    for (class, request) in Class::ALL.into_iter().zip(requests) {
        if only.is_some_and(|only| only != class) {
            continue;
        }
        if changes == 0 {
            (request.fields, request.is_changed) = (Fields::NONE, true);
            request.must_exist = only.is_some();
        }
        for word in words.clone() {
            let removes = word.starts_with('-');
            let field = named(word.strip_prefix(['+', '-']).unwrap_or(word), removes)?;
            if !class.cannot_have().has(field) {
                request.change(field, removes, only.is_none());
            } else if only.is_some() {
                return Err(format!("events of this type have no `{}`", field.first_name()));
            }
        }
    }
    Ok(())
}

fn named(name: &str, is_removed: bool) -> Result<Fields, String> {
    match NAMES.iter().find(|(known, _)| *known == name) {
        Some((_, field)) => Ok(*field),
        None if ALWAYS_EMPTY.contains(&name) => Ok(Fields::NONE),
        None if LACKING.contains(&name) && is_removed => Ok(Fields::NONE),
        None if LACKING.contains(&name) => {
            Err(format!("tracemill does not have the field `{name}`; use the real perf for it"))
        }
        None => {
            let names: Vec<_> = NAMES.iter().map(|(name, _)| *name).collect();
            Err(format!("there is no field `{name}`; there are {}", names.join(", ")))
        }
    }
}

impl Request {
    fn change(&mut self, field: Fields, removes: bool, is_for_all: bool) {
        let set =
            |fields: Fields, is_in| if is_in { fields.with(field) } else { fields.without(field) };
        self.fields = set(self.fields, !removes);
        if is_for_all {
            (self.required, self.removed) =
                (set(self.required, !removes), set(self.removed, removes));
        }
        // To perf, `flags` is no field, so it leaves a tracepoint's call chain shown.
        self.is_changed |= field != FLAGS;
        self.must_exist = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fields(arguments: &[&str], class: Class) -> Result<Fields, String> {
        let arguments: Vec<_> = arguments.iter().map(|it| (*it).to_owned()).collect();
        Ok(requests(&arguments)?[class as usize].fields)
    }

    #[test]
    fn a_list_replaces_the_defaults_and_signs_change_them() {
        assert_eq!(fields(&["comm,trace"], Class::Tracepoint), Ok(COMM.with(TRACE)));
        assert_eq!(fields(&["comm,trace"], Class::Hardware), Ok(COMM));
        assert_eq!(fields(&["bpf-output"], Class::Software), Ok(BPF_OUTPUT));
        assert_eq!(
            fields(&["-cpu,+pid", "-event,-insn"], Class::Tracepoint),
            Ok(Fields::of([COMM, PID, TID, TIME, TRACE]))
        );
    }

    #[test]
    fn a_prefix_leaves_the_other_classes_alone() {
        assert_eq!(fields(&["tid", "sw:ip"], Class::Software), Ok(IP));
        assert_eq!(fields(&["tid", "sw:ip"], Class::Raw), Ok(TID));
        assert_eq!(fields(&["hw:"], Class::Hardware), Ok(Fields::NONE));
    }

    #[test]
    fn says_what_is_wrong() {
        for (argument, cause) in [
            ("", "at least one"),
            ("comm,+pid", "or none"),
            ("colour", "no field `colour`"),
            ("+insn", "does not have the field `insn`"),
            ("sw:trace", "have no `trace`"),
            ("cache:ip", "the type must be"),
        ] {
            assert!(fields(&[argument], Class::Raw).unwrap_err().contains(cause), "{argument}");
        }
    }
}
