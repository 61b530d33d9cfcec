/* A line of the manifest, since ABI 1.1: each of the plugin's kernels and bodies, deferred ones
 * too, has the flag TENON_KERNEL_YIELDS. It suits a plugin that brings operators to a device. */
#ifndef TENON_YIELDS_H
#define TENON_YIELDS_H

#define TENON_KERNELS_YIELD "yields=yes\n"

#endif
