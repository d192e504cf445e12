//! perf's syntax for events.

use tracemill_engine::did_you_mean;
use tracemill_perf::Attr;
use tracemill_perf_record::{Event, Modifiers, Rate, Source};

const RAW: u32 = 4;
const ALIASES: [(&str, &str); 7] = [
    ("cpu-cycles", "cycles"),
    ("branch-instructions", "branches"),
    ("idle-cycles-frontend", "stalled-cycles-frontend"),
    ("idle-cycles-backend", "stalled-cycles-backend"),
    ("faults", "page-faults"),
    ("cs", "context-switches"),
    ("migrations", "cpu-migrations"),
];

/// What is recorded if no event is named.
pub(super) fn usual() -> Event {
    let modifiers = Modifiers { precision: 3, may_be_less_precise: true, ..Modifiers::default() };
    Event { name: "cycles:P".to_owned(), modifiers, ..Event::default() }
}

/// The value of one `-e`.
pub(super) fn parse_list(text: &str) -> Result<Vec<Event>, String> {
    if text.contains(['{', '}']) {
        return Err(lacking("groups of events"));
    }
    // Between slashes, commas part an event's terms.
    let mut is_in_terms = false;
    let parts = text.split(|letter| {
        is_in_terms ^= letter == '/';
        letter == ',' && !is_in_terms
    });
    parts.map(|part| parse(part.trim())).collect()
}

fn lacking(what: &str) -> String {
    format!("tracemill does not have perf's {what}; use the real perf for that")
}

/// `NAME[:MODIFIERS]` or `NAME/TERMS/[MODIFIERS]`, where a tracepoint's name has a colon of its own.
fn parse(text: &str) -> Result<Event, String> {
    if text.starts_with("mem:0x") {
        return Err(lacking("breakpoints"));
    }
    let (head, terms, tail) = match text.splitn(3, '/').collect::<Vec<_>>()[..] {
        [head] => (head, "", ""),
        [head, terms, tail] => (head, terms, tail.trim_start_matches(':')),
        _ => return Err(format!("`{text}` lacks its second `/`; a tracepoint is `system:name`")),
    };
    let (first, rest) = head.split_once(':').unwrap_or((head, ""));
    // A driver's system may look like a raw event, but its tracepoints do not look like modifiers.
    let known = numbered(first).filter(|_| rest.bytes().all(|byte| byte.is_ascii_alphabetic()));
    let (mut event, letters) = match (known, rest.split_once(':').unwrap_or((rest, ""))) {
        (Some(source), _) => (Event { name: text.to_owned(), source, ..Event::default() }, rest),
        (None, ("", _)) if text.contains('/') => {
            return Err(lacking("events by the name of their PMU (but `rNNN` is a raw one)"));
        }
        (None, ("", _)) => return Err(unknown(first)),
        (None, (name, letters)) => {
            let name = format!("{first}:{name}");
            (Event { name, source: Source::Tracepoints, ..Event::default() }, letters)
        }
    };
    event.modifiers = modifiers(letters.chars().chain(tail.chars()))?;
    for term in terms.split(',').map(str::trim).filter(|term| !term.is_empty()) {
        let (key, value) = term.split_once('=').unwrap_or((term, ""));
        let number = value.parse().ok().filter(|number| (1..1 << 63).contains(number));
        let number = number.ok_or_else(|| format!("`{term}` needs a number above 0"));
        match key {
            "period" => event.rate = Some(Rate::Period(number?)),
            "freq" => event.rate = Some(Rate::Frequency(number?)),
            _ => return Err(lacking(&format!("term `{key}`"))),
        }
    }
    Ok(event)
}

fn numbered(name: &str) -> Option<Source> {
    let name = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, name)| name);
    let standard = Attr::standard_events().find(|(known, ..)| known.eq_ignore_ascii_case(name));
    let raw = || {
        let digits = name.strip_prefix('r')?;
        u64::from_str_radix(digits.strip_prefix("0x").unwrap_or(digits), 16).ok()
    };
    let (kind, config) =
        standard.map(|(_, kind, config)| (kind, config)).or(Some(RAW).zip(raw()))?;
    Some(Source::Numbered { kind, config })
}

fn unknown(name: &str) -> String {
    let near = did_you_mean(name, Attr::standard_events().map(|(name, ..)| name));
    let advice = near.filter(|_| !name.is_empty()).unwrap_or_else(|| {
        "A tracepoint is `system:name`, as `tracemill list` shows it, and a processor's own event \
         is `r` and its number"
            .to_owned()
    });
    format!("there is no event `{name}`. {advice}")
}

fn modifiers(letters: impl Iterator<Item = char>) -> Result<Modifiers, String> {
    let mut modifiers = Modifiers::default();
    for letter in letters {
        match letter {
            'u' => modifiers.user = true,
            'k' => modifiers.kernel = true,
            'h' => modifiers.hypervisor = true,
            'H' => modifiers.host = true,
            'G' => modifiers.guest = true,
            'I' => modifiers.skips_idle = true,
            'D' => modifiers.is_pinned = true,
            'e' => modifiers.is_exclusive = true,
            'p' if modifiers.precision < 3 => modifiers.precision += 1,
            'p' => return Err("`ppp` is the highest precision".to_owned()),
            'P' => (modifiers.precision, modifiers.may_be_less_precise) = (3, true),
            'S' | 'W' | 'b' | 'R' | 'X' => return Err(lacking(&format!("modifier `{letter}`"))),
            _ => return Err(format!("`{letter}` is no modifier; those are u k h H G I D e p P")),
        }
    }
    Ok(modifiers)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn names_give_their_numbers() {
        let events = parse_list("cs, cycles:u,LLC-store-misses,r1a8:k,r8169:rx_irq,sched:*:k");
        let found: Vec<_> = events.unwrap().into_iter().map(|it| (it.name, it.source)).collect();
        let numbered = |kind, config| Source::Numbered { kind, config };
        let expected = [
            ("cs", numbered(1, 3)),
            ("cycles:u", numbered(0, 0)),
            ("LLC-store-misses", numbered(3, 0x1_01_02)),
            ("r1a8:k", numbered(4, 0x1a8)),
            ("r8169:rx_irq", Source::Tracepoints),
            ("sched:*", Source::Tracepoints),
        ];
        assert_eq!(found, expected.map(|(name, source)| (name.to_owned(), source)));
    }

    #[test]
    fn terms_and_modifiers_belong_to_their_event() {
        let events = parse_list("cycles/freq=9,period=10/upp,a:b/freq=99/,faults").unwrap();
        let found: Vec<_> = events.iter().map(|it| (it.rate, it.modifiers)).collect();
        let (plain, period) = (Modifiers::default(), Some(Rate::Period(10)));
        let precise = Modifiers { user: true, precision: 2, ..plain };
        assert_eq!(found, [(period, precise), (Some(Rate::Frequency(99)), plain), (None, plain)]);
    }

    #[test]
    fn what_is_wrong_or_lacking_is_named() {
        for (text, expected) in [
            ("cpu-clok", "Did you mean `cpu-clock`"),
            ("sched_switch", "`system:name`"),
            ("sched/sched_switch", "`system:name`"),
            ("cycles,", "no event ``"),
            ("cycles:x", "`x` is no modifier"),
            ("cycles:S", "modifier `S`"),
            ("cycles:pppp", "highest"),
            ("{cycles,cs}", "groups"),
            ("cpu/event=0x3c/", "PMU"),
            ("cs/period=0/", "above 0"),
            ("cs/call-graph=no/", "term `call-graph`"),
            ("mem:0x1000:rw", "breakpoints"),
        ] {
            let message = parse_list(text).unwrap_err();
            assert!(message.contains(expected), "{text}: {message}");
        }
    }

    proptest! {
        #![proptest_config(tracemill_testkit::seeded(300))]

        #[test]
        fn any_text_is_events_or_an_error(text in "(cs|r1|é|freq=|[:/,*pu9 ]){0,9}") {
            prop_assert!(parse_list(&text).ok().is_none_or(|events| !events.is_empty()));
        }
    }
}
