//! A message's headers as bytes. The crate's own reader panics on a name that isn't UTF-8, which any producer can send.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::{ptr, slice};

use rdkafka::bindings::{rd_kafka_header_get_all, rd_kafka_message_headers};
use rdkafka::message::BorrowedMessage;
use rdkafka::types::RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR as FOUND;

pub fn for_each(message: &BorrowedMessage<'_>, mut take: impl FnMut(&[u8], Option<&[u8]>)) {
    let mut headers = ptr::null_mut();
    // SAFETY: the message is alive, and keeps owning the list.
    if unsafe { rd_kafka_message_headers(message.ptr(), &mut headers) } != FOUND {
        return;
    }
    for index in 0.. {
        let (mut name, mut value, mut size) = (ptr::null(), ptr::null(), 0);
        // SAFETY: the list lives as long as the message. For an index that it has, it gives a name that ends with a
        // zero, and a value of `size` bytes or a null pointer.
        unsafe {
            if rd_kafka_header_get_all(headers, index, &mut name, &mut value, &mut size) != FOUND {
                return;
            }
            take(
                CStr::from_ptr(name).to_bytes(),
                (!value.is_null()).then(|| slice::from_raw_parts(value.cast(), size)),
            );
        }
    }
}
