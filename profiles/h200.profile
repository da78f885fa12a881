allocsim-profile 1
# Driver 580.178.04, Linux 6.18 in a virtual machine on an Intel Xeon.
name NVIDIA H200
total 150109880320
page_size 2MiB

# Microseconds for one call.
fixed reserve=18.27 unreserve=9.14 synchronize=0.41 fence_record=0.77 fence_query=0.26 first_call=89.12 wipe_gib=2495.28
cost 0 alloc=2.70 free=2.34 create=0.00 map=0.00 unmap=0.00 release=0.00 copy=11.23
cost 2MiB alloc=46.83 free=39.11 create=11.94 map=29.95 unmap=18.32 release=11.61 copy=11.62
cost 4MiB alloc=48.57 free=39.48 create=13.07 map=32.87 unmap=20.10 release=15.03 copy=13.23
cost 8MiB alloc=50.55 free=47.84 create=13.26 map=33.15 unmap=21.29 release=19.01 copy=14.14
cost 20MiB alloc=56.89 free=61.09 create=11.61 map=30.15 unmap=19.62 release=21.55 copy=20.66
cost 32MiB alloc=55.11 free=57.44 create=13.67 map=34.69 unmap=21.07 release=29.65 copy=28.81
cost 64MiB alloc=62.60 free=86.73 create=14.85 map=37.72 unmap=21.96 release=51.46 copy=44.34
cost 256MiB alloc=80.93 free=176.77 create=18.45 map=54.52 unmap=26.26 release=159.50 copy=138.01
cost 1GiB alloc=143.42 free=659.16 create=28.74 map=97.55 unmap=40.65 release=509.69 copy=518.95
cost 4GiB alloc=272.26 free=2197.92 create=58.66 map=223.93 unmap=67.16 release=2426.08 copy=2032.25
cost 16GiB alloc=768.97 free=6899.60 create=156.54 map=620.36 unmap=177.86 release=9103.56 copy=8022.54
