#ifndef LAYERS_H
#define LAYERS_H

/* The host rounds each grid up to whole work groups, so some work items have nothing to do. */
#define LEAVE_IF_PAST(index, size) if ((index) >= (size)) return

#endif
