/* The bounds of functions, as .eh_frame gives them. See binary_frame_bounds(). */
#pragma once

#include "binary/binary.h"

/* .eh_frame, from where .eh_frame_hdr points to the end of its segment; empty without that. */
struct section frame_section_from_header(struct binary *binary);
