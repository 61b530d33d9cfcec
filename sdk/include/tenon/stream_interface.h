/* What a device may offer beyond TenonDeviceDef, through `find_interface`: keeping order with its
 * host's other streams, and launching many kernels at once. It follows the rules of <tenon/abi.h>.
 */
#ifndef TENON_STREAM_INTERFACE_H
#define TENON_STREAM_INTERFACE_H

/* NOLINTBEGIN(modernize-*, performance-enum-size): this is C. */

#include <tenon/abi.h>

#define TENON_STREAM_INTERFACE "tenon.streams"

/* For a manifest: the plugin's kernels reach the stream only through their device's own interface,
 * and so may run while a batch is open. */
#define TENON_JOINS_BATCHES "joins_batches=yes\n"

typedef int32_t TenonHostStreams;
enum { TENON_HOST_DEFAULT_STREAM = 0, TENON_HOST_EVERY_STREAM = 1 };

/* Each function is optional, but the last two go together. */
typedef struct TenonStreamInterface {
  uint32_t struct_size;
  uint32_t reserved;
  /* Holds later work back until what other libraries have enqueued on these streams is done. */
  TenonStatus (*follow_host)(TenonDeviceCall* call, TenonHostStreams streams);
  /* From here to the end of the batch, the device may put off the calling thread's work, as long as
   * its order holds. Batches of one `place` tend to be alike. A thread has one open at most. */
  TenonStatus (*begin_batch)(TenonDeviceCall* call, int64_t place);
  /* Enqueues all that was put off. The batch is over even if this fails. */
  TenonStatus (*end_batch)(TenonDeviceCall* call);
} TenonStreamInterface;

/* NOLINTEND(modernize-*, performance-enum-size) */

#endif
