/* An optional table of the host, for formats that read tensors. The rules of abi.h hold. */
#ifndef TENON_READER_INTERFACE_H
#define TENON_READER_INTERFACE_H

/* NOLINTBEGIN(modernize-*): this is C. */

#include <tenon/abi.h>

/* What to ask `find_interface` for. A host of ABI 1.0 has none. */
#define TENON_READER_INTERFACE "tenon.reader"

typedef struct TenonReaderInterface {
  uint32_t struct_size;
  uint32_t reserved;
  /* Notes a member of the file that no tensor can hold. Only who asks for it gets the failure. */
  TenonStatus (*leave_out)(TenonReadCall* call, const char* name, TenonStatus status,
                           const char* message);
} TenonReaderInterface;

/* NOLINTEND(modernize-*) */

#endif
