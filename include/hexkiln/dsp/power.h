/* Power and clock votes. Layouts follow github.com/strongtz/cdsp_peak, which ran on v68 to v81.
 *
 * Vote for class, DCVS, HVX and HMX, in that order. Locking HMX while it is off resets the DSP, and
 * any vote without a clock vote slows the core down. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "hexkiln/dsp/linkage.h"

#define HAP_POWER_SET_HVX 2
#define HAP_POWER_SET_CLIENT_CLASS 3
#define HAP_POWER_SET_DCVS_V3 12
#define HAP_POWER_SET_HMX 13
#define HAP_POWER_SET_HMX_V2 14 /* from v75, and optional: sources disagree on its layout */

#define HAP_POWER_COMPUTE_CLIENT_CLASS 4
#define HAP_DCVS_PERFORMANCE_MODE 0x10

#define HAP_DCVS_CORNER_NONE 0
#define HAP_DCVS_CORNER_TURBO 6
#define HAP_DCVS_CORNER_MAX 255
#define HAP_HMX_CORNER_MAX 0xFFFF

typedef struct {
  uint8_t target;
  uint8_t min;
  uint8_t max;
} HAP_dcvs_corners_t;

typedef struct {
  uint8_t set_dcvs_enable;
  uint8_t dcvs_enable;
  uint8_t dcvs_option;
  uint8_t set_latency;
  uint32_t latency_us;
  uint8_t set_core_corners;
  uint8_t reserved0[3];
  HAP_dcvs_corners_t core;
  uint8_t reserved1[13];
  uint8_t set_bus_corners;
  uint8_t reserved2[3];
  HAP_dcvs_corners_t bus;
  uint8_t reserved3[41];
  uint8_t set_sleep_disable;
  uint8_t sleep_disable;
} HAP_power_dcvs_v3_t;

typedef struct {
  uint8_t set_power;
  uint8_t power_up;
  uint8_t set_clock;
  uint8_t use_default_clock;
  uint16_t target_corner;
  uint16_t min_corner;
  uint16_t max_corner;
  uint8_t mode; /* 0 is high */
  uint32_t clock_mhz;
  uint32_t floor_mhz;
} HAP_power_hmx_v2_t;

/* Zero all of it first: `= {}` does, naming a member of the union need not. */
typedef struct {
  uint32_t type;
  union {
    uint64_t payload[14];
    uint8_t power_up; /* HVX, HMX */
    uint8_t client_class;
    HAP_power_dcvs_v3_t dcvs_v3;
    HAP_power_hmx_v2_t hmx_v2;
  };
} HAP_power_request_t;

HEXKILN_STATIC_ASSERT(sizeof(HAP_power_request_t) == 120);
HEXKILN_STATIC_ASSERT(offsetof(HAP_power_request_t, power_up) == 8);
HEXKILN_STATIC_ASSERT(offsetof(HAP_power_request_t, dcvs_v3.latency_us) == 12);
HEXKILN_STATIC_ASSERT(offsetof(HAP_power_request_t, dcvs_v3.set_core_corners) == 16);
HEXKILN_STATIC_ASSERT(offsetof(HAP_power_request_t, dcvs_v3.core) == 20);
HEXKILN_STATIC_ASSERT(offsetof(HAP_power_request_t, dcvs_v3.set_bus_corners) == 36);
HEXKILN_STATIC_ASSERT(offsetof(HAP_power_request_t, dcvs_v3.bus) == 40);
HEXKILN_STATIC_ASSERT(offsetof(HAP_power_request_t, dcvs_v3.set_sleep_disable) == 84);
HEXKILN_STATIC_ASSERT(offsetof(HAP_power_request_t, hmx_v2.target_corner) == 12);
HEXKILN_STATIC_ASSERT(offsetof(HAP_power_request_t, hmx_v2.mode) == 18);
HEXKILN_STATIC_ASSERT(offsetof(HAP_power_request_t, hmx_v2.floor_mhz) == 24);

/* `client` is any stable address; it names the voter. */
HEXKILN_IMPORT int HAP_power_set(void* client, HAP_power_request_t* request);
HEXKILN_WEAK_IMPORT int HAP_power_destroy_client(void* client);
