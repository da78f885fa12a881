allocsim-profile 1
name Toy GPU
total 24GiB
page_size 2MiB
fixed reserve=2 unreserve=2 synchronize=1 fence_record=0.5 fence_query=0.5 first_call=150 wipe_gib=2500
cost 0 alloc=2 free=3 create=0 map=0 unmap=0 release=0 copy=9
cost 2MiB alloc=35 free=30 create=9 map=21 unmap=15 release=10 copy=11
cost 1GiB alloc=99 free=332 create=22 map=65 unmap=36 release=364 copy=574
