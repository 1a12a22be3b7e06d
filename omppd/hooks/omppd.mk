# Wraps CC and CXX with omppd. Include it behind any line that sets them:
#
#     include $(shell omppd makefile)
#
# OMPPD_TARGETS  the list for --omppd-targets; empty leaves the targets to the compiler's own flags
# OMPPD_FLAGS    further --omppd- flags
ifndef omppd_included
omppd_included := yes
OMPPD ?= omppd

# Evaluated at each use, so that the targets may be set later in the Makefile.
omppd_flags = $(if $(OMPPD_TARGETS),--omppd-targets=$(OMPPD_TARGETS)) $(OMPPD_FLAGS)
omppd_launchers := ccache distcc
# ccache and distcc go outside omppd, where one result covers every pass.
omppd_is_launched = $(filter $(omppd_launchers),$(notdir $(firstword $1)))
omppd_is_wrapped = $(filter omppd omppdcc omppdc++,$(notdir $1))
omppd_wrap = $(if $(call omppd_is_wrapped,$1),$1 $(omppd_flags),$(if $(call omppd_is_launched,$1),\
    $(firstword $1) $2 --omppd-compiler=$(word 2,$1) $(omppd_flags) $(wordlist 3,99,$1),\
    $(OMPPD) wrap $(omppd_flags) $1))

omppd_cc := $(CC)
omppd_cxx := $(CXX)
override CC = $(strip $(call omppd_wrap,$(omppd_cc),omppdcc))
override CXX = $(strip $(call omppd_wrap,$(omppd_cxx),omppdc++))

# Otherwise ccache would judge omppd by its launcher's date, and never see the real compiler change.
omppd_check = $(OMPPD) wrap --omppd-fingerprint $(lastword $(filter-out -% $(omppd_launchers),$1))
export CCACHE_COMPILERCHECK ?= $(call omppd_check,$(omppd_cc))$(if $(shell command -v $(lastword $(filter-out -%,$(omppd_cxx)))),; $(call omppd_check,$(omppd_cxx)))
endif
