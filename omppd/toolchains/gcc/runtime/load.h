#include "../../embedded/runtime/common/load.h"
#include "tables.h"
