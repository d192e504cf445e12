use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;

fn bytes_of(message: &Message) -> Vec<u8> {
    let mut bytes = Vec::new();
    message.write(&mut bytes).unwrap();
    bytes
}

fn frame(kind: u32, fixed: &[u8], body: &[u8]) -> Vec<u8> {
    let size = HEADER_SIZE + fixed.len() + body.len();
    let header = [narrow(size).unwrap(), kind, narrow(fixed.len()).unwrap()].map(u32::to_be_bytes);
    [header.as_flattened(), fixed, body].concat()
}

fn read(bytes: &[u8]) -> io::Result<Message> {
    Message::read(bytes, EXTENDED_LIMIT)
}

fn text() -> impl Strategy<Value = String> {
    vec(proptest::char::range('\x01', '\u{17f}'), 0..20).prop_map(String::from_iter)
}

fn messages() -> impl Strategy<Value = Message> {
    let bytes = || vec(any::<u8>(), 0..100);
    let lane = || (0..9usize, any::<u32>()).prop_map(|(buffer, cpu)| Lane { buffer, cpu });
    let terms = any::<(bool, bool, u32, Option<u64>, Option<u64>)>().prop_map(
        |(uses_tcp, uses_vsock, extension, max_size, keep)| Terms {
            uses_tcp,
            uses_vsock,
            extension,
            max_size,
            keep: keep.map(Duration::from_nanos),
        },
    );
    let updates = prop_oneof![
        vec((any::<i32>(), text().prop_map(String::into_bytes)), 0..5).prop_map(Update::TaskNames),
        (lane(), text()).prop_map(|(lane, text)| Update::Stats(lane, text)),
        (lane(), any::<u64>()).prop_map(|(lane, time)| Update::Drained(lane, time)),
        (lane(), any::<u64>()).prop_map(|(lane, time)| Update::Lacks(lane, time)),
        bytes().prop_map(Update::PrintkFormats),
        bytes().prop_map(Update::Kallsyms),
        (any::<u16>(), bytes()).prop_map(|(id, data)| Update::Option(FileOption { id, data })),
    ];
    prop_oneof![
        (any::<[u32; 2]>(), terms).prop_map(|([cpus, page_size], terms)| Message::Init {
            cpus,
            page_size,
            terms
        }),
        vec(any::<u16>(), 0..9).prop_map(Message::Ports),
        bytes().prop_map(Message::Metadata),
        Just(Message::MetadataEnd),
        Just(Message::Close),
        any::<u32>().prop_map(Message::Accept),
        (text(), text(), any::<u32>()).prop_map(|(name, clock, page_size)| {
            Message::Buffer(BufferInfo { name, clock, page_size, is_text: false })
        }),
        text().prop_map(Message::Ready),
        text().prop_map(Message::Refuse),
        (lane(), bytes(), any::<u32>(), any::<u64>()).prop_map(
            |(lane, packed, size, last_time)| {
                Message::Chunk(lane, Chunk { packed, size, last_time })
            }
        ),
        updates.prop_map(Message::Update),
        any::<u64>().prop_map(Message::Mark),
        any::<u64>().prop_map(|serial| Message::End(serial, Ending::Whole)),
        (any::<u64>(), text())
            .prop_map(|(serial, why)| Message::End(serial, Ending::CutShort(why))),
        any::<u64>().prop_map(Message::Durable),
    ]
}

proptest! {
    #![proptest_config(tracemill_testkit::seeded(1000))]

    #[test]
    fn reads_back_what_was_written(sent in vec(messages(), 1..4)) {
        let bytes: Vec<_> = sent.iter().flat_map(bytes_of).collect();
        let mut rest = &bytes[..];
        for message in sent {
            prop_assert_eq!(Message::read(&mut rest, EXTENDED_LIMIT).unwrap(), message);
        }
        prop_assert!(rest.is_empty());
    }

    #[test]
    fn never_takes_a_part_for_the_whole(message in messages(), cut: prop::sample::Index) {
        let bytes = bytes_of(&message);
        let error = read(&bytes[..cut.index(bytes.len())]).unwrap_err();
        prop_assert_eq!(error.kind(), ErrorKind::UnexpectedEof);
    }

    #[test]
    fn refuses_a_changed_message_or_reads_a_sound_one(
        message in messages(),
        changes in vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        let mut bytes = bytes_of(&message);
        changes.into_iter().for_each(|(index, byte)| *index.get_mut(&mut bytes) = byte);
        if let Ok(message) = read(&bytes) {
            prop_assert_eq!(read(&bytes_of(&message)).unwrap(), message);
        }
    }
}

/// The bytes are those of trace-cmd 3.3.1.
#[test]
fn starts_as_the_real_one_does() {
    let terms = Terms { uses_tcp: true, ..Terms::default() };
    let init = b"\0\0\0\x1c\0\0\0\x01\0\0\0\x0c\0\0\0\x02\0\0\x10\0\0\0\0\x01tcp\0";
    assert_eq!(bytes_of(&Message::Init { cpus: 2, page_size: 4096, terms }), init);
    let ports = b"\0\0\0\x1a\0\0\0\x02\0\0\0\x04\0\0\0\x021500\x001501\0";
    assert_eq!(bytes_of(&Message::Ports(vec![1500, 1501])), ports);
}

/// Released peers depend on these bytes.
#[test]
fn keeps_the_extension_as_it_was_released() {
    let (lane, text) = (Lane { buffer: 1, cpu: 2 }, || "ab".to_owned());
    let buffer = BufferInfo { name: text(), clock: "c".into(), page_size: 9, is_text: false };
    let chunk = Chunk { packed: text().into(), size: 9, last_time: 7 };
    let packed = zstd::bulk::compress(b"ab", 3).unwrap();
    let update = Message::Update;
    // In order of kind. The fixed parts are in words of 32 bits.
    let messages: [(Message, &[u32], &[u8]); 16] = [
        (Message::Accept(1), &[1], b""),
        (Message::Ready(text()), &[], b"ab"),
        (Message::Refuse(text()), &[], b"ab"),
        (Message::Mark(7), &[0, 7], b""),
        (Message::Durable(7), &[0, 7], b""),
        (Message::End(7, Ending::CutShort(text())), &[0, 7, 1], b"ab"),
        (Message::Chunk(lane, chunk), &[1, 2, 9, 0, 7], b"ab"),
        (update(Update::Drained(lane, 7)), &[1, 2, 0, 7], b""),
        (update(Update::Stats(lane, text())), &[1, 2], b"ab"),
        (update(Update::TaskNames(vec![(5, text().into())])), &[], b"\0\0\0\x05ab\0"),
        (update(Update::PrintkFormats(text().into())), &[], &packed),
        (update(Update::Kallsyms(text().into())), &[], &packed),
        (update(Update::Option(FileOption { id: 9, data: text().into() })), &[9], b"ab"),
        (Message::Buffer(buffer), &[9], b"ab\0c\0"),
        (update(Update::Lacks(lane, 7)), &[1, 2, 0, 7], b""),
        (update(Update::Hold), &[], b""),
    ];
    for (kind, (message, fixed, body)) in (0x544d_0000..).zip(messages) {
        let fixed: Vec<_> = fixed.iter().flat_map(|word| word.to_be_bytes()).collect();
        assert_eq!(read(&frame(kind, &fixed, body)).unwrap(), message);
    }
}

#[test]
fn skips_what_a_later_version_adds_to_a_fixed_part() {
    assert_eq!(read(&frame(MARK, b"\0\0\0\0\0\0\0\x05more", b"")).unwrap(), Message::Mark(5));
}

#[test]
fn refuses_sizes_over_the_limits() {
    let large = frame(SEND_DATA, b"", &[0; PLAIN_LIMIT]);
    let error = Message::read(&large[..HEADER_SIZE], PLAIN_LIMIT).unwrap_err();
    assert_eq!(error.to_string(), "a message of 8204 bytes is over the limit of 8192");
    let table = zstd::encode_all(io::repeat(0).take(MAX_TABLE_SIZE + 1), 1).unwrap();
    assert_eq!(read(&frame(KALLSYMS, b"", &table)).unwrap_err().kind(), ErrorKind::InvalidData);
}
