/* The text of the page before and after its data. embed_page.py makes them from page/. */
#pragma once

extern const unsigned char page_head[], page_tail[];
